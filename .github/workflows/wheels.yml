name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, flags: --zig --compatibility manylinux2014 }
          - { os: ubuntu-24.04-arm, flags: --zig --compatibility manylinux2014 }
          - { os: macos-latest, flags: "" }
          - { os: windows-latest, flags: "" }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install the tools
        run: |
          rustup update stable
          python -m pip install "pip>=25.1"
          python -m pip install --group wheel --group test
      - name: Build the wheel
        run: maturin build --release --out dist ${{ matrix.flags }}
      - name: Test the core
        run: cargo test
      - name: Test the wheel
        run: |
          python -m pip install dist/*.whl
          python -m pytest -q -m "not programs"
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install from the wheel, the sdist and git
        run: make check-wheel
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version that was built
        run: test -f "dist/equiclust-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
