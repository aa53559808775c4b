name: tflm-lint
description: Check that a TensorFlow Lite Micro model will load and run in your firmware.
branding:
  icon: cpu
  color: blue

inputs:
  files:
    description: The ELF image, linker map and models, one path on each line. Without it they come from tflm-lint.toml.
    default: ""
  target:
    description: A board, a part number or a profile file.
    default: ""
  kernels:
    description: The kernel library, for models that are checked without firmware.
    default: ""
  arena:
    description: The variable that is the tensor arena.
    default: ""
  arena-size:
    description: The arena's size, such as 30K.
    default: ""
  config:
    description: The configuration file, in place of tflm-lint.toml.
    default: ""
  baseline:
    description: An earlier JSON report to compare with. Without it, a pull request is compared with its base branch's last report.
    default: ""
  fetch-baseline:
    description: Store each branch's report as an artifact, and fetch the base branch's for a pull request. It needs the actions read permission.
    default: "true"
  token:
    description: The token with which the baseline is fetched.
    default: ${{ github.token }}
  strict:
    description: Also fail on warnings and unchecked rules.
    default: "false"
  replay:
    description: Install the emulator and replay the firmware's set-up code.
    default: "true"
  category:
    description: Names this firmware variant. Give each job of a matrix its own.
    default: firmware
  upload-sarif:
    description: Upload to code scanning, which needs the security-events write permission, and actions read in a private repository. With false, findings are workflow annotations.
    default: "true"

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 could not be checked.
    value: ${{ steps.check.outputs.exit-code }}
  sarif:
    description: The path of the SARIF file.
    value: ${{ steps.check.outputs.sarif }}
  json:
    description: The path of the JSON report, which can serve as a baseline.
    value: ${{ steps.check.outputs.json }}
  html:
    description: The path of the sign-off report.
    value: ${{ steps.check.outputs.html }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        REPLAY: ${{ inputs.replay }}
      run: |
        venv="$RUNNER_TEMP/tflm-lint-venv"
        bin="$venv/bin"
        if [ "$RUNNER_OS" = Windows ]; then bin="$venv/Scripts"; fi
        extra="[replay]"
        if [ "${REPLAY}" = false ]; then extra=""; fi
        # In a container job, this Python finds its shared library only through this path.
        libraries="$(dirname "$(dirname "$PYTHON")")/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        export LD_LIBRARY_PATH="$libraries"
        "$PYTHON" -m venv "$venv"
        "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH$extra"
        printf '%s\n' "command=$bin/tflm-lint" "libraries=$libraries" >> "$GITHUB_OUTPUT"

    - id: baseline
      if: inputs.fetch-baseline == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        GITHUB_TOKEN: ${{ inputs.token }}
        BASELINE: ${{ inputs.baseline }}
        CATEGORY: ${{ inputs.category }}
      run: |
        # An artifact's name cannot hold a slash or a colon, as a board's name may.
        artifact="tflm-lint-${CATEGORY//[^A-Za-z0-9_.-]/-}"
        echo "artifact=$artifact" >> "$GITHUB_OUTPUT"
        if [ -z "$BASELINE" ] && [ -n "${GITHUB_BASE_REF:-}" ]; then
          file="$(mktemp -d "$RUNNER_TEMP/tflm-lint.XXXXXX")/baseline.json"
          "$PYTHON" "$GITHUB_ACTION_PATH/scripts/fetch_baseline.py" "$artifact" "$GITHUB_BASE_REF" "$file"
          if [ -f "$file" ]; then echo "file=$file" >> "$GITHUB_OUTPUT"; fi
        fi

    - id: check
      shell: bash
      env:
        COMMAND: ${{ steps.install.outputs.command }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        FETCH_BASELINE: ${{ inputs.fetch-baseline }}
        FETCHED: ${{ steps.baseline.outputs.file }}
        FILES: ${{ inputs.files }}
        TARGET: ${{ inputs.target }}
        KERNELS: ${{ inputs.kernels }}
        ARENA: ${{ inputs.arena }}
        ARENA_SIZE: ${{ inputs.arena-size }}
        CONFIG: ${{ inputs.config }}
        BASELINE: ${{ inputs.baseline }}
        STRICT: ${{ inputs.strict }}
        REPLAY: ${{ inputs.replay }}
        CATEGORY: ${{ inputs.category }}
        UPLOAD_SARIF: ${{ inputs.upload-sarif }}
      run: |
        # A misspelt switch must not quietly loosen the gate.
        for switch in "$STRICT" "$REPLAY" "$UPLOAD_SARIF" "$FETCH_BASELINE"; do
          if [ "$switch" != true ] && [ "$switch" != false ]; then
            echo "::error::strict, replay, upload-sarif and fetch-baseline take true or false"
            exit 2
          fi
        done
        out=$(mktemp -d "$RUNNER_TEMP/tflm-lint.XXXXXX")
        args=("--source-root=$GITHUB_WORKSPACE")
        for option in "--target=$TARGET" "--kernels=$KERNELS" "--arena=$ARENA" \
          "--arena-size=$ARENA_SIZE" "--config=$CONFIG" "--baseline=${BASELINE:-$FETCHED}" "--category=$CATEGORY"; do
          if [ -n "${option#*=}" ]; then args+=("$option"); fi
        done
        if [ "$STRICT" = true ]; then args+=(--strict); fi
        if [ "$REPLAY" = false ]; then args+=(--no-replay); fi
        if [ "$UPLOAD_SARIF" = false ]; then args+=(--format=github); fi
        for format in sarif json html markdown; do
          args+=("--output=$format=$out/tflm-lint.$format")
        done
        args+=(--)
        while read -r file; do
          if [ -n "$file" ]; then args+=("$file"); fi
        done <<< "${FILES//$'\r'/}"

        status=0
        "$COMMAND" check "${args[@]}" || status=$?
        echo "exit-code=$status" >> "$GITHUB_OUTPUT"
        if [ "$status" -le 1 ]; then
          cat "$out/tflm-lint.markdown" >> "$GITHUB_STEP_SUMMARY"
          for format in sarif json html; do
            echo "$format=$out/tflm-lint.$format" >> "$GITHUB_OUTPUT"
          done
        fi

    # A pull request's own report must never become the baseline of others.
    - id: store
      if: inputs.fetch-baseline == 'true' && github.base_ref == '' && steps.check.outputs.json != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.baseline.outputs.artifact }}
        path: ${{ steps.check.outputs.json }}
        overwrite: true

    - if: inputs.upload-sarif == 'true' && steps.check.outputs.sarif != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.sarif }}
        category: tflm-lint/${{ inputs.category }}

    - id: verdict
      shell: bash
      env:
        EXIT_CODE: ${{ steps.check.outputs.exit-code }}
      run: exit "$EXIT_CODE"
