name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - name: Install git, which the checkout needs to keep its history
        run: apt-get update && apt-get install --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # clang-tidy looks at what the last commit changed.
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
