#!/bin/sh
found=$(sh total.sh 2 3 4)
if [ "$found" != 9 ]; then
  echo "FAIL: 2 + 3 + 4 gave $found"
  exit 1
fi
echo "PASS"
