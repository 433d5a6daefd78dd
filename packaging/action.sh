#!/usr/bin/env bash
# The GitHub Action's one step. action.yml passes each input as a variable.
set -euo pipefail

refuse() {
  echo "::error::$1"
  echo "exit-code=2" >>"$GITHUB_OUTPUT"
  exit 2
}

case $INPUT_COMMAND in
inspect | convert | verify) ;;
*) refuse "The input command must be inspect, convert or verify." ;;
esac
case $INPUT_NO_NEW_LEGACY in
true | false) ;;
*) refuse "The input no-new-legacy must be true or false." ;;
esac

reports=$(mktemp -d "$RUNNER_TEMP/migrate.XXXXXX")
binary=$INPUT_BINARY
if [ -z "$binary" ]; then
  binary=$RUNNER_TEMP/migrate-bin/migrate
  go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$RUNNER_TEMP/migrate-bin/" ./cmd/migrate
fi

args=("$INPUT_COMMAND" --output=github "--fail-on=$INPUT_FAIL_ON")
for pair in markdown=md html=html json=json sarif=sarif; do
  args+=("--report-file=${pair%=*}=$reports/report.${pair#*=}")
done
if [ -n "$INPUT_SINCE" ]; then
  args+=("--since=$INPUT_SINCE")
  [ "$INPUT_NO_NEW_LEGACY" = false ] || args+=(--no-new-legacy)
fi
while IFS= read -r line; do
  line=${line%$'\r'}
  [ -z "$line" ] || args+=("$line")
done <<<"$INPUT_ARGS"

code=0
"$binary" "${args[@]}" -- "$INPUT_PATH" 2>"$reports/stderr" || code=$?
# An error can quote a path, whose lines must not become commands.
sed -e 's/##\[/## [/g' -e 's/\r//g' -e 's/^/| /' "$reports/stderr" >&2
rm "$reports/stderr"

echo "exit-code=$code" >>"$GITHUB_OUTPUT"
if [ -f "$reports/report.md" ]; then
  cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
  echo "reports=$reports" >>"$GITHUB_OUTPUT"
fi
exit "$code"
