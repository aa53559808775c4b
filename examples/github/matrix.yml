name: Firmware variants
on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  memory:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        board: [nucleo-f411re, nrf52840]
    steps:
      - uses: actions/checkout@v5
      - run: make
        env:
          BOARD: ${{ matrix.board }}
      - id: lint
        uses: OWNER/tflm-lint@main
        with:
          files: build/${{ matrix.board }}/app.elf
          target: ${{ matrix.board }}
          category: ${{ matrix.board }}
      - if: ${{ !cancelled() && steps.lint.outputs.html != '' }}
        uses: actions/upload-artifact@v6
        with:
          name: sign-off-${{ matrix.board }}
          path: |
            ${{ steps.lint.outputs.html }}
            ${{ steps.lint.outputs.json }}
