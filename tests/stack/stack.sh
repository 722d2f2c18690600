# shellcheck shell=bash disable=SC2034,SC2154 # the parts share these variables
# A stack is a folder in $home/stacks with its settings, site files, data, logs and pid files.
# A private one is named for the first of its 50 ports, so making the folder reserves them.

servers=(hdfs hive search s3)
hadoop_version=3.5.0
metastore_version=2.3.10
search_version=opensearch-2.19.6
namenodes=1
datanodes=1
kerberos=false
protection=privacy
ticket_seconds=60
overrides=()

declare -A port=(
  [namenode]=18020 [namenode.http]=19870 [datanode]=19867 [datanode.data]=19866
  [metastore]=19083 [sql]=19400 [search]=19200 [search.transport]=19300 [s3]=19000
)

open_stack() {
  dir=$home/stacks/$stack
  if [[ $stack == shared ]]; then
    mkdir -p "$dir"
  else
    [[ -f $dir/settings ]] || fail "there is no stack named $stack"
    # shellcheck source=/dev/null
    source "$dir/settings"
    local name next=$stack
    for name in namenode{,2}{,.http} datanode{,{2..9}}{,.data} metastore sql search{,.transport} s3 kdc mariadb; do
      port[$name]=$((next++))
    done
  fi
  # Kerberos names a service by its host.
  if $kerberos; then host=localhost; else host=127.0.0.1; fi
}

new_stack() {
  local owner=
  servers=()
  while (($#)); do
    case $1 in
      hdfs | hive | search | s3 | mariadb) servers+=("$1") ;;
      --ha) namenodes=2 ;;
      --kerberos) kerberos=true ;;
      --secure) namenodes=2 kerberos=true datanodes=5 ;;
      --datanodes) datanodes=$2; shift ;;
      --protection) protection=$2; shift ;;
      --ticket-seconds) ticket_seconds=$2; shift ;;
      --set) overrides+=("$2"); shift ;;
      --hadoop) hadoop_version=$2; shift ;;
      --metastore) metastore_version=$2; shift ;;
      --search) search_version=$2; shift ;;
      --owner) owner=$2; shift ;;
      *) fail "unknown option or server $1: see tests/cluster --help" ;;
    esac
    shift
  done
  ((${#servers[@]})) || fail "name at least one of hdfs, hive, search and s3"
  [[ $datanodes == [1-9] ]] || fail "--datanodes takes 1 to 9"
  reserve_ports
  declare -p servers {hadoop,metastore,search}_version namenodes datanodes kerberos protection \
    ticket_seconds overrides | sed 's/^declare/declare -g/' >"$home/stacks/$stack/settings"
  open_stack
  trap stack_reset EXIT
  # shellcheck disable=SC2016 # the inner shell expands these
  [[ -z $owner ]] || spawn watchdog bash -c 'tail --pid="$1" -f /dev/null; rm watchdog.pid; "${@:2}"' \
    watchdog "$owner" "$cluster" --stack "$stack" reset
  stack_up
  trap - EXIT
  echo "$stack"
}

reserve_ports() { # They lie below the range that the kernel gives to clients.
  local offset
  mkdir -p "$home/stacks"
  for _ in {1..100}; do
    stack=$((20000 + RANDOM % 200 * 50))
    for offset in {0..49}; do listening $((stack + offset)) && continue 2; done
    mkdir "$home/stacks/$stack" 2>/dev/null && return
  done
  fail "found no free ports: reset the stacks in $home/stacks"
}

has() { [[ " ${servers[*]} " == *" $1 "* ]]; }

numbered() { # NAME COUNT: NAME NAME2 NAME3...
  echo "$1"
  seq -f "$1%g" 2 "$2"
}

processes() { # SERVER
  case $1 in
    hdfs) numbered namenode "$namenodes"; numbered datanode "$datanodes" ;;
    hive) echo metastore ;;
    search | s3 | sql | kdc | mariadb) echo "$1" ;;
    *) fail "unknown server $1: there are hdfs, hive, search and s3" ;;
  esac
}

stack_missing() {
  local server process
  (($#)) || set -- "${servers[@]}"
  for server; do
    for process in $(processes "$server"); do
      listening "${port[$process]}" || { echo "$server"; break; }
    done
  done
}

stack_install() {
  local server
  (($#)) || set -- "${servers[@]}"
  for server; do processes "$server" >/dev/null && "install_$server"; done
}

stack_up() {
  local server wanted=()
  (($#)) || set -- "${servers[@]}"
  write_site_files
  if $kerberos; then start_process kdc; fi
  for server; do
    processes "$server" >/dev/null
    # The metastore looks at HDFS as it starts.
    if [[ $server == hdfs ]]; then up_hdfs; else wanted+=("$(processes "$server")"); fi
  done
  start_process "${wanted[@]}"
}

stack_down() {
  local server process
  (($#)) || set -- sql "${servers[@]}" kdc
  for server; do
    for process in $(processes "$server" | tac); do stop_process "$process"; done
  done
}

stack_reset() {
  local process
  for process in "${!port[@]}" watchdog; do
    if running "$process"; then kill_process "$process"; fi
  done
  rm -rf "$dir"
}

stack_logs() {
  local log
  for log in "$dir"/*.log; do
    awk -v name="${log##*/}" '/WARN|ERROR|FATAL/ { print name ": " substr($0, 1, 300) }' "$log" | tail -n 5
  done
}

stack_env() {
  echo "CLUSTER_STACK=$stack"
  echo "LOGFERRY_TEST_DIR=$dir"
  echo "HADOOP_CONF_DIR=$dir/conf"
  echo "HIVE_CONF_DIR=$dir/conf"
  if has hdfs; then echo "LOGFERRY_TEST_HDFS=$(hdfs_url)"; fi
  if has hive; then echo "LOGFERRY_TEST_METASTORE=$(metastore_uri)"; fi
  if has search; then echo "LOGFERRY_TEST_SEARCH=http://127.0.0.1:${port[search]}"; fi
  if has s3; then echo "LOGFERRY_TEST_S3=http://127.0.0.1:${port[s3]}"; fi
  if has mariadb; then echo "LOGFERRY_TEST_MARIADB=127.0.0.1:${port[mariadb]}"; fi
  if $kerberos; then echo "KRB5_CONFIG=$dir/krb5.conf"; fi
}

write_site_files() {
  mkdir -p "$dir/conf"
  # The JVMs look up no name outside this file, and take the machine for localhost.
  echo "127.0.0.1 localhost $HOSTNAME" >"$dir/hosts"
  core_site | site core-site.xml
  hdfs_site | site hdfs-site.xml
  hive_site | site hive-site.xml
}

site() { # FILE, from KEY=VALUE lines
  local key value
  {
    echo '<?xml version="1.0"?>'
    echo '<configuration>'
    while IFS='=' read -r key value; do
      printf '  <property>\n    <name>%s</name>\n    <value>%s</value>\n  </property>\n' "$key" "$value"
    done
    echo '</configuration>'
  } >"$dir/conf/$1.new"
  mv "$dir/conf/$1.new" "$dir/conf/$1"
}

# Sets $java to a command that takes JVM options and a main class.
use_java() { # JDK_HOME CLASSPATH
  java=(env "CLASSPATH=$dir/conf:$2" "$1/bin/java" "${frugal_java[@]}" -Xmx1g -Duser.timezone=UTC
    -Dfile.encoding=UTF-8 "-Djdk.net.hosts.file=$dir/hosts" -XX:+IgnoreUnrecognizedVMOptions
    "-Dlog4j.configuration=file:$parts/log4j.properties")
  if $kerberos; then
    java=(env "KRB5PRINCIPAL=hdfs/localhost@$realm" "KRB5KEYTAB=$dir/servers.keytab" "${java[@]}"
      "-Djava.security.krb5.conf=$dir/krb5.conf")
  fi
}
