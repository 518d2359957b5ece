# Guards every skill of a repository. Copy it to .github/workflows/, and commit evolution's wheel
# (it is not on PyPI). That is all that the check without a key needs:
#
#     pip wheel --no-deps -w .github PATH_OF_YOUR_CLONE_OF_EVOLUTION
#
# Or set the repository variable EVOLUTION_SOURCE to git+URL@COMMIT. A fork's pull request gets no
# variables, so a public repository needs the wheel.
# To run each changed skill's evals too, set the variable EVOLUTION_MODEL (openai/NAME, say) and
# that provider's key as a secret. EVOLUTION_AGENT may name hermes, codex, opencode or claude.
# The label `accept-losses` on a pull request lets a deliberate cut pass.
name: Check the skills
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
concurrency:
  group: evolve-check-${{ github.ref }}
  cancel-in-progress: true
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # A pull request from a fork gets no secrets, so it gets the check that needs none.
      MODEL: ${{ (secrets.OPENAI_API_KEY || secrets.ANTHROPIC_API_KEY || secrets.OPENROUTER_API_KEY) && vars.EVOLUTION_MODEL || '' }}
      AGENT: ${{ vars.EVOLUTION_AGENT }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install evolution
        env:
          EVOLUTION_SOURCE: ${{ vars.EVOLUTION_SOURCE }}
        run: |
          set -- .github/evolution-*.whl
          if [ -z "$EVOLUTION_SOURCE" ] && [ ! -f "$1" ]; then
            echo "::error title=Nothing to install evolution from::Run 'pip wheel --no-deps -w .github PATH_OF_YOUR_CLONE_OF_EVOLUTION' and commit the wheel. Or set the variable EVOLUTION_SOURCE to git+URL@COMMIT, under Settings > Secrets and variables > Actions > Variables; a fork's pull request does not get it."
            exit 1
          fi
          pip install "${EVOLUTION_SOURCE:-$@}"
      - name: Install the sandbox and the agent
        if: env.MODEL != ''
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap ripgrep
          # Ubuntu 24.04's AppArmor rules forbid the namespaces that bubblewrap makes.
          sudo sysctl -ew kernel.apparmor_restrict_unprivileged_userns=0
          case "$AGENT" in
            hermes) pipx install --python python hermes-agent ;;
            codex) npm install -g @openai/codex ;;
            opencode) npm install -g opencode-ai ;;
            claude) npm install -g @anthropic-ai/claude-code ;;
          esac
      - name: Check
        env:
          BASE: origin/${{ github.base_ref }}
          ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'accept-losses') }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        run: |
          set -- --base "$BASE" --junit "$RUNNER_TEMP/skills.xml"
          if [ "$ACCEPT" = true ]; then set -- "$@" --accept all; fi
          if [ -n "$MODEL" ]; then
            set -- "$@" --eval-model "$MODEL" --agent "${AGENT:-dspy}" --max-rollouts 500
          fi
          evolve check "$@"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: skills-junit
          path: ${{ runner.temp }}/skills.xml
          if-no-files-found: ignore
