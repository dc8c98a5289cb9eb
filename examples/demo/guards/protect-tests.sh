#!/bin/sh
# A PreToolUse hook: the call is on stdin, and exit status 2 refuses it.
if grep -q '"file_path":"[^"]*/test[^/"]*"'; then
  echo "mend the code, not the test" >&2
  exit 2
fi
