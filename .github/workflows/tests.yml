name: Tests

on:
  push:
    branches: [main]
  pull_request:
    paths-ignore: ["results/**"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The runner comes with Chrome, which the report's tests find.
      - run: make test
