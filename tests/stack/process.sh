# shellcheck shell=bash disable=SC2154 # stack.sh sets $dir
# Starts and signals the processes of the stack in $dir. A signal reaches only a process that this
# stack started: each carries its name in its environment, so a stale pid file harms nobody.

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

running() { # PROCESS
  [[ -f $dir/$1.pid ]] && grep -qsxzF "CLUSTER_PROCESS=$dir/$1" "/proc/$(<"$dir/$1.pid")/environ"
}

spawn() { # PROCESS COMMAND...
  : >"$dir/$1.log"
  (cd "$dir" && CLUSTER_PROCESS=$dir/$1 exec setsid "${@:2}") </dev/null >>"$dir/$1.log" 2>&1 9>&- &
  echo $! >"$dir/$1.pid"
  disown
}

await() { # PROCESS CONDITION...
  local deadline=$((SECONDS + 300))
  until "${@:2}"; do
    sleep 0.2
    if ((SECONDS > deadline)) || ! kill -0 "$(<"$dir/$1.pid")" 2>/dev/null; then
      tail -n 30 "$dir/$1.log" >&2
      fail "$1 did not start; the end of its log is above"
    fi
  done
}

logged() { (($(grep -c "$2" "$dir/$1.log") >= ${3:-1})); } # PROCESS PATTERN [TIMES]

# Starts them side by side, then waits for each. Process `datanode2` is `launch_datanode datanode2`.
start_process() {
  local process started=()
  for process; do
    [[ -v port[$process] ]] || fail "there is no process named $process"
    if ! running "$process" && ! listening "${port[$process]}"; then
      "launch_$(kind "$process")" "$process"
      started+=("$process")
    fi
  done
  for process in "${started[@]}"; do
    await "$process" listening "${port[$process]}"
    if declare -F "ready_$(kind "$process")" >/dev/null; then
      await "$process" "ready_$(kind "$process")" "$process"
    fi
  done
}

kind() { echo "${1/%node[0-9]/node}"; }

signal() { # SIGNAL PROCESS
  running "$2" || fail "$2 is not running in the stack $stack"
  kill "-$1" -- "-$(<"$dir/$2.pid")"
}

pause_process() { signal STOP "$1"; }
resume_process() { signal CONT "$1"; }

kill_process() {
  signal KILL "$1"
  await_end "$1" || fail "$1 survived SIGKILL"
}

stop_process() {
  running "$1" || return 0
  signal CONT "$1"
  signal TERM "$1"
  await_end "$1" || kill_process "$1"
}

await_end() { # A dying process loses its environment before its sockets.
  local deadline=$((SECONDS + 30))
  while running "$1" || { [[ -v port[$1] ]] && listening "${port[$1]}"; }; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}
