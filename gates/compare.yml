# A GitHub Actions job that fails when a pull request makes a skill provably worse.
# Copy it to .github/workflows/ and set the five values under `env`.
name: Compare the skill
on:
  pull_request:
    paths: ["skills/**"]
permissions:
  contents: read
env:
  EVOLUTION: git+https://github.com/OWNER/REPOSITORY@COMMIT # Where you install evolution from.
  SKILL: skills/triage
  CASES: evals/triage.jsonl
  MODEL: openai/gpt-6-luna
  AGENT: dspy # Or hermes.
jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: after
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: before
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$EVOLUTION"
      - name: Install the sandbox and the agent
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap ripgrep
          # Ubuntu 24.04's AppArmor rules forbid the namespaces that bubblewrap makes.
          sudo sysctl -ew kernel.apparmor_restrict_unprivileged_userns=0
          [ "$AGENT" != hermes ] || pipx install --python python hermes-agent
      - name: Compare
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        # The base branch's cases judge, so that a change cannot rewrite its own test.
        run: |
          before="before/$SKILL" cases="before/$CASES"
          [ -d "$before" ] || before=none
          [ -e "$cases" ] || cases="after/$CASES"
          evolve compare "$before" "after/$SKILL" --dataset-path "$cases" \
            --agent "$AGENT" --eval-model "$MODEL" --max-rollouts 2000 --out comparison
      - name: Show the result
        if: always()
        run: "[ ! -f comparison/pull_request.md ] || cat comparison/pull_request.md >> \"$GITHUB_STEP_SUMMARY\""
