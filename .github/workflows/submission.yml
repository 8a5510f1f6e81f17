name: Check a submission

on:
  pull_request:
    paths: ["results/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # The scorer is the base branch's, so a submission cannot bring its own.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: scorer
      - uses: actions/checkout@v4
        with:
          path: submitted
          sparse-checkout: results
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint scorer/constraints.txt ./scorer
      - run: numhal leaderboard --results submitted/results --check --fetch
