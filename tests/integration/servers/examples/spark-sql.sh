#!/usr/bin/env bash
# Takes spark-sql's arguments to the test stack's Spark, which is running already.
set -euo pipefail

statements=
while (($#)); do
  case $1 in
    --hivevar) statements+="SET $2;" ;;
    -f) statements+=$(<"$2") ;;
    *) echo "unknown option $1" >&2 && exit 2 ;;
  esac
  shift 2
done
exec "$TEST_CLUSTER" sql "$statements"
