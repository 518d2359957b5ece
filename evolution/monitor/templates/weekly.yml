# Written by `evolve schedule`.
name: evolution
on:
  schedule:
    - cron: "[[ cron ]]"
    # GitHub drops a cache that is unused for seven days, and the ledger lives in one.
    - cron: "47 4 */3 * *"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: evolution
jobs:
  monitor:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    env:
      EVOLUTION_SOURCE: ${{ vars.EVOLUTION_SOURCE }}
      # What pip installs Hermes from, such as a git URL. With `none`, another agent runs the cases.
      HERMES_SOURCE: ${{ vars.HERMES_SOURCE || '[[ hermes ]]' }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: echo "EVOLUTION_HOME=$HOME/evolution-state" >> "$GITHUB_ENV"
      - uses: actions/cache/restore@v4
        with:
          path: ~/evolution-state
          key: evolution-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evolution-
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the sandbox, and Hermes
        if: github.event.schedule != '47 4 */3 * *'
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap ripgrep
          # Ubuntu 24.04's AppArmor rules keep bubblewrap from making its namespaces.
          sudo sysctl -ew kernel.apparmor_restrict_unprivileged_userns=0
          if [ "$HERMES_SOURCE" != none ]; then
            pip install uv
            uv tool install "$HERMES_SOURCE"
            uv tool dir --bin >> "$GITHUB_PATH"
          fi
      - if: github.event.schedule != '47 4 */3 * *'
        run: |
          pip install "${EVOLUTION_SOURCE:?Set the repository variable EVOLUTION_SOURCE}"
          evolve monitor --repo . --config [[ config ]] --open-pr [[ limit ]]
        env:
          GITHUB_TOKEN: ${{ github.token }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ~/evolution-state
          key: evolution-${{ github.run_id }}-${{ github.run_attempt }}
