name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the package is also installed from this clone's git URL
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
