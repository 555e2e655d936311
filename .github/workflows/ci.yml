name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # .ci/run installs Debian's packages; Ubuntu has Chromium only as a snap.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size 1g
    env:
      # The real data is not in the repository.
      WEBSTUDY_SHARED: none
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .ci/run
