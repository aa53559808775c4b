name: Firmware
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
    steps:
      - uses: actions/checkout@v5
      - run: make
      - uses: OWNER/tflm-lint@main
        with:
          files: build/app.elf
          target: nucleo-f411re
