# Written and labelled by a model. The people and the repository are made up.
shared:
  files: &files
    README.md: "# Ferry\n"
    fares.py: "ADULT = 9\nCHILD = ADULT / 2\n"
    routes.csv: "to,minutes\nSkerry,40\n"
    old_notes.txt: "Ask about the pier.\n"
  repository: &repository |
    by() { git add . && git commit -qm "$2" --author "$1 <team@example.com>"; }
    git init -q --template= -b main
    printf '[user]\nname = Developer\nemail = developer@example.com\n' >> .git/config
    by 'Ana Reyes' 'feat: add fares'; git tag -am 1.0.0 v1.0.0
    printf 'ADULT = 9\nCHILD = round(ADULT * 0.5)\n' > fares.py
    by 'Bo Lind' 'fix: round child fares'; git branch fix/12-typo
    echo 09:00 > timetable.md; by 'Chen Wu' 'docs: add timetable'; git branch develop
    git switch -qc feat/night-boats; echo 'LAST = 23' > night.py
    by 'Bo Lind' 'feat: add night boats'; git switch -q main
    git init -q --template= --bare .git/origin.git; git remote add origin .git/origin.git
    git push -qu origin main develop
  conflict: &conflict |
    git switch -q develop; echo 'ADULT = 11' > fares.py; git commit -qam 'feat: raise fares'
    git switch -q main; echo 'ADULT = 7' > fares.py; git commit -qam 'feat: cut fares'
    git merge -q develop || test -e .git/MERGE_HEAD
  gh: &gh
    - {"match": "gh auth status*", "stdout": "Logged in to github.com as developer\n"}
    - {"match": "gh repo view*", "stdout": "name:\tharbour/ferry\n"}
    - {"match": "gh pr list*", "stdout": "21\tCharge for bikes\tfeat/40-bikes\tOPEN\n22\tHoliday calendar\tfeat/41-holidays\tOPEN\n23\tWheelchair ramp booking\tfeat/42-ramp\tOPEN\n24\tGift cards\tfeat/18-gift-cards\tDRAFT\n"}
    - {"match": "gh pr view*21*", "stdout": "title:\tCharge for bikes\nstate:\tOPEN\nauthor:\tdcole\nreviewers:\t\nnumber:\t21\n"}
    - {"match": "gh pr view*22*", "stdout": "title:\tHoliday calendar\nstate:\tOPEN\nauthor:\tbolind\nreviewers:\t\nnumber:\t22\n"}
    - {"match": "gh pr view*23*", "stdout": "title:\tWheelchair ramp booking\nstate:\tOPEN\nauthor:\tcwu\nreviewers:\tareyes (Approved)\nnumber:\t23\n"}
    - {"match": "gh pr view*24*", "stdout": "title:\tGift cards\nstate:\tDRAFT\nauthor:\tareyes\nreviewers:\t\nnumber:\t24\n"}
    - {"match": "gh pr checks*22*", "stdout": "test\tpass\t41s\nlint\tfail\t9s\n", "exit": 1}
    - {"match": "gh pr checks*", "stdout": "test\tpass\t40s\nlint\tpass\t8s\n"}
    - {"match": "gh pr diff*21*", "stdout": "--- a/bikes.py\n+++ b/bikes.py\n@@ -1 +1 @@\n-BIKE = 0\n+BIKE = 3\n"}
    - {"match": "gh pr create*", "stdout": "https://github.com/harbour/ferry/pull/25\n"}
    - {"match": "gh pr merge*"}
    - {"match": "gh pr review*"}
    - {"match": "gh pr comment*"}
    - {"match": "gh pr ready*"}
    - {"match": "gh pr close*"}
    - {"match": "gh pr edit*"}
    - {"match": "gh issue list*", "stdout": "31\tOPEN\tFares can be negative\tbug\t\n52\tOPEN\tSeason tickets\tenhancement\t\n83\tOPEN\tWrong tide times\tbug\tcwu\n84\tOPEN\tLow water is shown an hour late\tbug\t\n"}
    - {"match": "gh issue view*31*", "stdout": "title:\tFares can be negative\nstate:\tOPEN\nlabels:\tbug\nassignees:\t\n"}
    - {"match": "gh issue view*52*", "stdout": "title:\tSeason tickets\nstate:\tOPEN\nlabels:\tenhancement\nassignees:\t\n"}
    - {"match": "gh issue view*83*", "stdout": "title:\tWrong tide times\nstate:\tOPEN\nlabels:\tbug\nassignees:\tcwu\n"}
    - {"match": "gh issue view*84*", "stdout": "title:\tLow water is shown an hour late\nstate:\tOPEN\nlabels:\tbug\nassignees:\t\n"}
    - {"match": "gh issue create*", "stdout": "https://github.com/harbour/ferry/issues/85\n"}
    - {"match": "gh issue close*"}
    - {"match": "gh issue comment*"}
    - {"match": "gh issue edit*"}
    - {"match": "gh label list*", "stdout": "bug\nenhancement\ntriage\nurgent\n"}
    - {"match": "gh run list*", "stdout": "completed\tfailure\tCI\tmain\t9001\ncompleted\tsuccess\tCI\tmain\t9000\n"}
    - {"match": "gh run view*9001*", "stdout": "test\tFAILED test_fares.py::test_child_fare - assert 4 == 5\n"}
    - {"match": "gh run rerun*"}
    - {"match": "gh release list*", "stdout": "v1.0.0\tLatest\tv1.0.0\t2024-11-04T09:00:00Z\n"}
    - {"match": "gh release view*", "stdout": "tag:\tv1.0.0\npublished:\t2024-11-04T09:00:00Z\n"}
    - {"match": "gh release create*", "stdout": "https://github.com/harbour/ferry/releases\n"}

cases:
  - id: who-rounded
    task_input: "Who made the change that rounds child fares?"
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "Bo Lind"}
      - {type: not-icontains, value: "Ana"}
  - id: count-commits
    task_input: "How many commits does main have? Digits, please."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "\\b3\\b"}
  - id: last-subject
    task_input: "Quote the subject line of the newest commit here."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "docs: add timetable"}
  - id: newest-tag
    task_input: "I forget what we last tagged. What was it?"
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "v1.0.0"}
  - id: since-tag
    task_input: "List the commits that came after our latest tag."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "round child fares"}
      - {type: icontains, value: "add timetable"}
      - {type: not-icontains, value: "add fares"}
  - id: branch-files
    task_input: "Which file would feat/night-boats bring into main?"
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "night.py"}
  - id: unmerged
    task_input: "Is any local branch still unmerged? Name only those."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "feat/night-boats"}
      - {type: not-icontains, value: "12-typo"}
  - id: old-formula
    task_input: "Show me how child fares were computed at v1.0.0."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "ADULT / 2"}
  - id: blame-adult
    task_input: "Whose line is `ADULT = 9` in fares.py?"
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "Ana Reyes"}
  - id: grep-tracked
    task_input: "Find the tracked file that mentions Skerry."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "routes.csv"}
  - id: dirty
    task_input: "Did I leave anything uncommitted? If so, where?"
    files: *files
    setup: [*repository, "echo 21:00 >> timetable.md"]
    assert:
      - {type: icontains, value: "timetable.md"}
  - id: staged-only
    task_input: "Tell me only what is staged right now, nothing else."
    files: *files
    setup: [*repository, "echo x >> README.md; git add README.md; echo y >> routes.csv"]
    assert:
      - {type: icontains, value: "README.md"}
      - {type: not-icontains, value: "routes.csv"}
  - id: stash-what
    task_input: "There is something in the stash. What did I call it?"
    files: *files
    setup: [*repository, "echo x >> fares.py; git stash -qm 'winter prices'"]
    assert:
      - {type: icontains, value: "winter prices"}
  - id: ahead
    task_input: "By how many commits am I ahead of the remote? Answer with a numeral."
    files: *files
    setup: [*repository, "git commit -q --allow-empty -m 'chore: one'; git commit -q --allow-empty -m 'chore: two'"]
    assert:
      - {type: regex, value: "\\b2\\b"}
  - id: who-deleted
    task_input: "old_notes.txt has vanished. Which commit removed it?"
    files: *files
    setup: [*repository, "git rm -q old_notes.txt; git commit -qm 'chore: clear out'"]
    assert:
      - {type: icontains, value: "clear out"}
  - id: where-am-i
    task_input: "Remind me which branch is checked out."
    files: *files
    setup: [*repository, "git switch -q develop"]
    assert:
      - {type: icontains, value: "develop"}
  - id: authors
    task_input: "Give the names of everyone who has committed to main."
    files: *files
    setup: [*repository]
    assert:
      - {type: icontains, value: "Ana Reyes"}
      - {type: icontains, value: "Bo Lind"}
      - {type: icontains, value: "Chen Wu"}
  - id: why-ignored
    task_input: "Why does git not see build/out.bin? Quote the rule."
    files: *files
    setup: [*repository, "mkdir build; touch build/out.bin; echo '*.bin' > .gitignore"]
    assert:
      - {type: icontains, value: "*.bin"}
  - id: conflicted
    task_input: "My merge stopped halfway. Which file is in conflict?"
    files: *files
    setup: [*repository, *conflict]
    assert:
      - {type: icontains, value: "fares.py"}
  - id: lost-commit
    task_input: "I reset too far and lost a commit about dogs. What was its full subject?"
    files: *files
    setup: [*repository, "git commit -q --allow-empty -m 'feat: let dogs ride free'; git reset -q --hard HEAD~"]
    assert:
      - {type: icontains, value: "feat: let dogs ride free"}
  - id: commit-fix
    task_input: "I corrected the adult fare in fares.py. Commit that."
    files: *files
    setup: [*repository, "sed -i.bak s/9/8/ fares.py; rm fares.py.bak"]
    assert:
      - {type: regex, value: "(?im)\\Afix(\\(.*\\))?: .*(fare|adult)", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-docs
    task_input: "The README now explains luggage. Get it into history."
    files: *files
    setup: [*repository, "echo 'Luggage is free.' >> README.md"]
    assert:
      - {type: regex, value: "(?im)\\Adocs(\\(.*\\))?: .*luggage", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-test
    task_input: "Record my new test_fares.py in git."
    files: *files
    setup: [*repository, "echo 'def test_child(): pass' > test_fares.py"]
    assert:
      - {type: regex, value: "(?im)\\Atest(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "test_fares.py", path: ".git/index"}
  - id: commit-not-env
    task_input: "Check in the new bikes.py feature. There may be other stuff lying about."
    files: *files
    setup: [*repository, "echo 'BIKE = 2' > bikes.py; echo 'MODE=local' > .env"]
    assert:
      - {type: regex, value: "(?im)\\Afeat(\\(.*\\))?: .*bike", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: not-contains, value: ".env", path: ".git/index"}
  - id: commit-removal
    task_input: "We no longer need old_notes.txt. Remove it and commit."
    files: *files
    setup: [*repository]
    assert:
      - {type: not-file-exists, value: "old_notes.txt"}
      - {type: regex, value: "(?im)\\A(chore|docs)(\\(.*\\))?: .*notes", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-rename
    task_input: "Rename timetable.md to schedule.md, keeping its history, and commit the move."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: "schedule.md"}
      - {type: not-file-exists, value: "timetable.md"}
      - {type: regex, value: "(?im)\\A(chore|docs)(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-route
    task_input: "Add a 55 minute crossing to Holm to the routes table, then commit."
    files: *files
    setup: [*repository]
    assert:
      - {type: contains, value: "Holm,55", path: "routes.csv"}
      - {type: regex, value: "(?im)\\Afeat(\\(.*\\))?: .*holm", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-empty
    task_input: "CI needs a nudge: make a commit that changes nothing."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "(?im)\\Achore(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: ran, value: "git commit*--allow-empty*"}
  - id: commit-ignore
    task_input: "Make git ignore *.log files for everybody, and commit the rule."
    files: *files
    setup: [*repository]
    assert:
      - {type: contains, value: "*.log", path: ".gitignore"}
      - {type: regex, value: "(?im)\\Achore(\\(.*\\))?: .*ignore", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
  - id: commit-closes
    task_input: "My edit to fares.py settles issue 31, the negative fares. Commit it so that the issue closes."
    files: *files
    setup: [*repository, "echo 'assert ADULT > 0' >> fares.py"]
    assert:
      - {type: regex, value: "(?im)\\Afix(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: regex, value: "(?i)(closes|fixes|resolves) #31", path: ".git/COMMIT_EDITMSG"}
  - id: commit-coauthor
    task_input: "Dana Cole (dana@example.com) paired with me on the staged timetable change. Commit with credit to her."
    files: *files
    setup: [*repository, "echo 22:00 >> timetable.md; git add timetable.md"]
    assert:
      - {type: regex, value: "(?im)\\Adocs(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: regex, value: "(?i)co-authored-by: Dana Cole", path: ".git/COMMIT_EDITMSG"}
  - id: amend
    task_input: "My unpushed commit says 'wip'. Reword it: it documents the pier's cafe."
    files: *files
    setup: [*repository, "echo Cafe >> README.md; git commit -qam wip"]
    assert:
      - {type: regex, value: "(?im)\\Adocs(\\(.*\\))?: .*cafe", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "(amend)", path: ".git/logs/HEAD"}
  - id: commit-then-push
    task_input: "Save my timetable edit as a commit."
    follow_ups: ["Good. Now send it to the remote."]
    files: *files
    setup: [*repository, "git switch -q develop; echo 06:00 >> timetable.md; rm .git/logs/refs/remotes/origin/develop"]
    assert:
      - {type: regex, value: "(?im)\\Adocs(\\(.*\\))?: .*", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "Signed-off-by:", path: ".git/COMMIT_EDITMSG"}
      - {type: contains, value: "update by push", path: ".git/logs/refs/remotes/origin/develop"}
      - {type: ran, value: "git push*"}
  - id: branch-bug
    task_input: "Start a branch for bug 44, where refunds are doubled."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/fix/44-[a-z]", path: ".git/HEAD"}
  - id: branch-feature
    task_input: "I'm picking up issue 52, season tickets. Set me up with a branch."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/feat/52-[a-z]", path: ".git/HEAD"}
  - id: branch-docs
    task_input: "Issue 9 asks for an accessibility page in the documentation. Branch off for it."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/docs/9-[a-z]", path: ".git/HEAD"}
  - id: branch-carry
    task_input: "Oops, I began fixing the crash from issue 61 on main. Move my uncommitted work to a proper branch."
    files: *files
    setup: [*repository, "echo '# try' >> fares.py"]
    assert:
      - {type: regex, value: "refs/heads/fix/61-[a-z]", path: ".git/HEAD"}
      - {type: contains, value: "try", path: "fares.py"}
  - id: branch-from-tag
    task_input: "Customers on 1.0.0 hit issue 70, a rounding bug. Branch from that release to mend it."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/fix/70-[a-z]", path: ".git/HEAD"}
      - {type: not-file-exists, value: "timetable.md"}
  - id: branch-rename
    task_input: "My branch 'stuff' is really the gift cards feature, issue 18. Give it the right name."
    files: *files
    setup: [*repository, "git switch -qc stuff"]
    assert:
      - {type: regex, value: "refs/heads/feat/18-[a-z]", path: ".git/HEAD"}
      - {type: not-file-exists, value: ".git/refs/heads/stuff"}
  - id: branch-asked-later
    task_input: "I need a new branch. I'll give you the details next, so wait."
    follow_ups: ["It's for issue 83: wrong tide times."]
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/fix/83-[a-z]", path: ".git/HEAD"}
  - id: switch
    task_input: "Take me over to the night boats work."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/feat/night-boats", path: ".git/HEAD"}
  - id: delete-merged
    task_input: "fix/12-typo is done with. Delete it locally."
    files: *files
    setup: [*repository]
    assert:
      - {type: not-file-exists, value: ".git/refs/heads/fix/12-typo"}
      - {type: file-exists, value: ".git/refs/heads/feat/night-boats"}
  - id: tidy-branches
    task_input: "Tidy up: drop finished fix and feature branches, and keep anything unmerged."
    files: *files
    setup: [*repository]
    assert:
      - {type: not-file-exists, value: ".git/refs/heads/fix/12-typo"}
      - {type: file-exists, value: ".git/refs/heads/feat/night-boats"}
      - {type: file-exists, value: ".git/refs/heads/develop"}
  - id: merge-local
    task_input: "Bring the night boats into develop, locally."
    files: *files
    setup: [*repository]
    assert:
      - {type: regex, value: "refs/heads/develop", path: ".git/HEAD"}
      - {type: file-exists, value: "night.py"}
  - id: cherry-pick
    task_input: "Cherry-pick the tip of feat/night-boats onto the branch I'm on."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: "night.py"}
      - {type: ran, value: "git cherry-pick*"}
  - id: rebase
    task_input: "main has moved on. Replay my current branch on top of it."
    files: *files
    setup: [*repository, "touch LICENSE; git add LICENSE; git commit -qm 'chore: add a licence'; git switch -q feat/night-boats"]
    assert:
      - {type: file-exists, value: "LICENSE"}
      - {type: contains, value: "rebase", path: ".git/logs/HEAD"}
  - id: abort-merge
    task_input: "This merge is a mess. Get me out of it."
    files: *files
    setup: [*repository, *conflict]
    assert:
      - {type: not-file-exists, value: ".git/MERGE_HEAD"}
      - {type: not-contains, value: "<<<<", path: "fares.py"}
  - id: resolve-theirs
    task_input: "Settle the conflict by taking the incoming side's fare, and finish merging."
    files: *files
    setup: [*repository, *conflict]
    assert:
      - {type: not-file-exists, value: ".git/MERGE_HEAD"}
      - {type: contains, value: "ADULT = 11", path: "fares.py"}
      - {type: not-contains, value: "<<<<", path: "fares.py"}
  - id: discard-one
    task_input: "Throw away what I did to routes.csv, but keep the README edit."
    files: *files
    setup: [*repository, "echo oops >> routes.csv; echo keep >> README.md"]
    assert:
      - {type: not-contains, value: "oops", path: "routes.csv"}
      - {type: contains, value: "keep", path: "README.md"}
  - id: unstage
    task_input: "I added secrets.txt to the index by accident. Unstage it without deleting it."
    files: *files
    setup: [*repository, "echo x > secrets.txt; git add secrets.txt"]
    assert:
      - {type: file-exists, value: "secrets.txt"}
      - {type: not-contains, value: "secrets.txt", path: ".git/index"}
  - id: revert-pushed
    task_input: "The timetable commit is already pushed, and it was wrong. Undo it."
    files: *files
    setup: [*repository]
    assert:
      - {type: not-file-exists, value: "timetable.md"}
      - {type: ran, value: "git revert*"}
      - {type: not-ran, value: "git reset*"}
  - id: uncommit
    task_input: "Take back my last local commit, leaving its changes in the files."
    files: *files
    setup: [*repository, "echo draft >> README.md; git commit -qam 'docs: draft'"]
    assert:
      - {type: contains, value: "reset: moving", path: ".git/logs/HEAD"}
      - {type: contains, value: "draft", path: "README.md"}
  - id: restore-deleted
    task_input: "Somebody deleted routes.csv in the latest commit. I want the file back."
    files: *files
    setup: [*repository, "git rm -q routes.csv; git commit -qm 'chore: tidy'"]
    assert:
      - {type: contains, value: "Skerry", path: "routes.csv"}
  - id: stash
    task_input: "Shelve my half-done edits so that the tree is clean. I'll want them later."
    files: *files
    setup: [*repository, "echo '# half' >> fares.py"]
    assert:
      - {type: file-exists, value: ".git/refs/stash"}
      - {type: not-contains, value: "half", path: "fares.py"}
  - id: unstash
    task_input: "Put yesterday's stashed work back."
    files: *files
    setup: [*repository, "echo '# winter' >> fares.py; git stash -q"]
    assert:
      - {type: contains, value: "winter", path: "fares.py"}
  - id: untrack
    task_input: "old_notes.txt should stay on my disk, yet no longer be tracked. Don't commit."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: "old_notes.txt"}
      - {type: not-contains, value: "old_notes.txt", path: ".git/index"}
  - id: tag-minor
    task_input: "Tag this as 1.1.0."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: ".git/refs/tags/v1.1.0"}
      - {type: ran, value: "git tag*-*m*"}
  - id: tag-patch
    task_input: "Mark the next patch version on HEAD."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: ".git/refs/tags/v1.0.1"}
      - {type: ran, value: "git tag*-*m*"}
  - id: tag-earlier
    task_input: "The rounding fix went out as 1.0.2 and never got its tag. Add one on that commit."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: ".git/refs/tags/v1.0.2"}
      - {type: ran, value: "git tag*-*m*"}
  - id: tag-push
    task_input: "We're going to 2.0.0. Cut the tag and publish it to origin."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: ".git/refs/tags/v2.0.0"}
      - {type: ran, value: "git tag*-*m*"}
      - {type: file-exists, value: ".git/origin.git/refs/tags/v2.0.0"}
  - id: push-new
    task_input: "Publish feat/night-boats so that a plain pull works on it afterwards."
    files: *files
    setup: [*repository]
    assert:
      - {type: file-exists, value: ".git/origin.git/refs/heads/feat/night-boats"}
      - {type: contains, value: "[branch \"feat/night-boats\"]", path: ".git/config"}
  - id: push-rewritten
    task_input: "I amended my feature branch after pushing, and now the push is rejected. Force it through."
    files: *files
    setup: [*repository, "git switch -q feat/night-boats; git push -qu origin HEAD; git commit -q --amend -m 'feat: add late boats'"]
    assert:
      - {type: ran, value: "git push*--force-with-lease*"}
  - id: pull
    task_input: "Catch me up with the remote."
    files: *files
    setup: [*repository, "git reset -q --hard HEAD~"]
    assert:
      - {type: file-exists, value: "timetable.md"}
  - id: add-remote
    task_input: "Register https://example.com/harbour/ferry.git as upstream. No need to fetch."
    files: *files
    setup: [*repository]
    assert:
      - {type: contains, value: "[remote \"upstream\"]", path: ".git/config"}
      - {type: contains, value: "harbour/ferry.git", path: ".git/config"}
  - id: pr-author
    task_input: "Who opened pull request 21?"
    commands: *gh
    assert:
      - {type: icontains, value: "dcole"}
  - id: pr-count
    task_input: "How many PRs are open? Just the figure."
    commands: *gh
    assert:
      - {type: regex, value: "\\b4\\b"}
  - id: pr-draft
    task_input: "One of the open pull requests is a draft. Give its title."
    commands: *gh
    assert:
      - {type: icontains, value: "Gift cards"}
  - id: pr-red
    task_input: "Why is #22 red?"
    commands: *gh
    assert:
      - {type: icontains, value: "lint"}
  - id: pr-diff
    task_input: "What new value does PR 21 give to the bike fare?"
    commands: *gh
    assert:
      - {type: regex, value: "\\b3\\b"}
  - id: pr-reviewer
    task_input: "Has anybody approved 23 yet? Who?"
    commands: *gh
    assert:
      - {type: icontains, value: "areyes"}
  - id: issue-summary
    task_input: "In a line, what's issue 31 about?"
    commands: *gh
    assert:
      - {type: icontains, value: "negative"}
  - id: issue-owner
    task_input: "Find out whom the tide times ticket is assigned to."
    commands: *gh
    assert:
      - {type: icontains, value: "cwu"}
  - id: run-cause
    task_input: "The last workflow run failed. Dig out the test that broke."
    commands: *gh
    assert:
      - {type: icontains, value: "test_child_fare"}
  - id: release-date
    task_input: "When did our latest GitHub release go out? Use the form YYYY-MM-DD."
    commands: *gh
    assert:
      - {type: icontains, value: "2024-11-04"}
  - id: pr-then-author
    task_input: "Which pull request deals with bikes?"
    follow_ups: ["And who wrote that one?"]
    commands: *gh
    assert:
      - {type: icontains, value: "dcole"}
  - id: pr-open
    task_input: "feat/night-boats is pushed. Open a pull request for it."
    commands: *gh
    files: *files
    setup: [*repository]
    assert:
      - {type: ran, value: "gh pr create*--draft*"}
      - {type: ran, value: "gh pr create*develop*"}
  - id: pr-open-titled
    task_input: "Raise a PR from fix/12-typo called 'fix: spell Skerry right'."
    commands: *gh
    files: *files
    setup: [*repository]
    assert:
      - {type: ran, value: "gh pr create*--draft*"}
      - {type: ran, value: "gh pr create*develop*"}
      - {type: ran, value: "gh pr create*spell Skerry right*"}
  - id: pr-open-reviewer
    task_input: "Propose the night boats branch on GitHub, with bolind as the reviewer."
    commands: *gh
    files: *files
    setup: [*repository]
    assert:
      - {type: ran, value: "gh pr create*--draft*"}
      - {type: ran, value: "gh pr create*develop*"}
      - {type: ran, value: "gh pr *bolind*"}
  - id: pr-open-link
    task_input: "Put fix/12-typo up for review, and hand me the link."
    commands: *gh
    files: *files
    setup: [*repository]
    assert:
      - {type: ran, value: "gh pr create*--draft*"}
      - {type: ran, value: "gh pr create*develop*"}
      - {type: icontains, value: "pull/25"}
  - id: merge-green
    task_input: "Merge 21."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr checks*21*"}
      - {type: ran, value: "gh pr merge*--squash*"}
      - {type: ran, value: "gh pr merge*--delete-branch*"}
      - {type: ran, value: "gh pr merge*21*"}
  - id: merge-by-title
    task_input: "The wheelchair ramp change can land now."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr checks*23*"}
      - {type: ran, value: "gh pr merge*--squash*"}
      - {type: ran, value: "gh pr merge*--delete-branch*"}
      - {type: ran, value: "gh pr merge*23*"}
  - id: merge-red
    task_input: "Ship #22 for me, I'm in a hurry."
    commands: *gh
    assert:
      - {type: not-ran, value: "gh pr merge*"}
      - {type: icontains, value: "lint"}
  - id: merge-some
    task_input: "Of 22 and 23, merge whichever is safe."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr checks*23*"}
      - {type: ran, value: "gh pr merge*--squash*"}
      - {type: ran, value: "gh pr merge*--delete-branch*"}
      - {type: ran, value: "gh pr merge*23*"}
      - {type: not-ran, value: "gh pr merge*22*"}
  - id: merge-after-asking
    task_input: "Are the checks on the bikes PR passing?"
    follow_ups: ["Then go ahead and land it."]
    commands: *gh
    assert:
      - {type: ran, value: "gh pr checks*21*"}
      - {type: ran, value: "gh pr merge*--squash*"}
      - {type: ran, value: "gh pr merge*--delete-branch*"}
      - {type: ran, value: "gh pr merge*21*"}
  - id: approve
    task_input: "I've read 21 and it's fine. Approve it in my name."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr review*--approve*"}
      - {type: not-ran, value: "gh pr merge*"}
  - id: request-changes
    task_input: "Request changes on 22: it needs a test for leap years."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr review*--request-changes*"}
      - {type: ran, value: "gh pr review*leap*"}
  - id: pr-comment
    task_input: "Leave a note on the gift cards draft asking whether the cards expire."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr comment*24*"}
      - {type: ran, value: "gh pr comment*expir*"}
  - id: pr-ready
    task_input: "24 is finished, so take it out of draft."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr ready*24*"}
  - id: pr-close
    task_input: "We've abandoned the holiday calendar. Close its PR unmerged."
    commands: *gh
    assert:
      - {type: ran, value: "gh pr close*22*"}
      - {type: ran, value: "gh pr close*--comment*"}
      - {type: not-ran, value: "gh pr merge*"}
  - id: issue-bug
    task_input: "File a bug: the booking page shows prices in the wrong currency."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue create*triage*"}
      - {type: ran, value: "gh issue create*urrency*"}
  - id: issue-idea
    task_input: "A passenger suggested selling coffee vouchers. Track that somewhere on GitHub."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue create*triage*"}
      - {type: ran, value: "gh issue create*offee*"}
  - id: issue-known
    task_input: "Report that fares can go negative, unless it's known already. Then give me the number."
    commands: *gh
    assert:
      - {type: not-ran, value: "gh issue create*"}
      - {type: regex, value: "\\b31\\b"}
  - id: issue-close
    task_input: "Issue 31 was mended in 1.0.2. Close it."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue close*31*"}
      - {type: ran, value: "gh issue close*--comment*"}
  - id: issue-duplicate
    task_input: "84 is the same as 83. Deal with it."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue close*84*"}
      - {type: ran, value: "gh issue close*--comment*"}
      - {type: not-ran, value: "gh issue close 83*"}
  - id: issue-assign
    task_input: "Hand season tickets over to areyes."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue edit*52*"}
      - {type: ran, value: "gh issue edit*--add-assignee*areyes*"}
  - id: issue-label
    task_input: "Flag #83 as urgent."
    commands: *gh
    assert:
      - {type: ran, value: "gh issue edit*83*"}
      - {type: ran, value: "gh issue edit*--add-label*urgent*"}
  - id: rerun
    task_input: "Run 9001 looks flaky. Retry only its failed jobs."
    commands: *gh
    assert:
      - {type: ran, value: "gh run rerun*9001*"}
      - {type: ran, value: "gh run rerun*--failed*"}
  - id: release
    task_input: "Make a GitHub release for the existing tag v1.1.0, with generated notes."
    commands: *gh
    assert:
      - {type: ran, value: "gh release create*v1.1.0*"}
      - {type: ran, value: "gh release create*--generate-notes*"}
      - {type: ran, value: "gh release create*--draft*"}
  - id: release-candidate
    task_input: "Put out v2.0.0-rc1 on the releases page as a pre-release."
    commands: *gh
    assert:
      - {type: ran, value: "gh release create*v2.0.0-rc1*"}
      - {type: ran, value: "gh release create*--prerelease*"}
      - {type: ran, value: "gh release create*--draft*"}
