name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: debian:12
      # The host's tests load BPF programs and make namespaces.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: guest-consoles
          path: build/vm/*/console.log
