name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # Keep this on a throw-away machine: a privileged container is root on its host.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests load BPF programs, make namespaces and cgroups, and start containers. The init
      # process reaps what they orphan. Overlays need a /tmp that is not itself on one.
      options: --privileged --init --volume /tmp
    steps:
      - name: Install what the checkout needs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, lint and test
        run: .ci/run
