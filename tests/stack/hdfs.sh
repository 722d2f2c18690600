# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# HDFS from Apache's jars. Two NameNodes share an edits folder and fail over by `haadmin`.

nameservice=testcluster

install_hdfs() {
  local java_home jars artifacts=(org.apache.hadoop:hadoop-{hdfs,common}:"$hadoop_version")
  if [[ $hadoop_version == 2.* ]]; then
    java_home=$(jdk 8)
  else
    java_home=$(jdk 17 21)
    artifacts+=("org.apache.hadoop:hadoop-hdfs-client:$hadoop_version")
  fi
  jars=$(classpath "${artifacts[@]}")
  # The servers refuse to start without their web folders, which the jars leave out.
  mkdir -p "$home"/hadoop-web/webapps/{hdfs,datanode,static}
  use_java "$java_home" "$home/hadoop-web:$jars"
}

hdfs_url() {
  if ! has hdfs; then
    # A Kerberized metastore refuses to talk to an HDFS without Kerberos.
    if $kerberos; then echo file:///; else echo "${LOGFERRY_TEST_HDFS:-hdfs://127.0.0.1:18020}"; fi
  elif ((namenodes > 1)); then
    echo "hdfs://$nameservice"
  else
    echo "hdfs://$host:${port[namenode]}"
  fi
}

core_site() {
  local user
  echo "fs.defaultFS=$(hdfs_url)"
  echo "hadoop.tmp.dir=$dir/hadoop"
  for user in "$(id -un)" hive logferry; do
    printf 'hadoop.proxyuser.%s=*\n' "$user.hosts" "$user.groups"
  done
  if $kerberos; then
    echo hadoop.security.authentication=kerberos
    echo "hadoop.rpc.protection=$protection"
  fi
}

hdfs_site() {
  local setting
  cat <<END
dfs.replication=$((datanodes < 3 ? datanodes : 3))
dfs.heartbeat.interval=1
dfs.namenode.safemode.extension=0
dfs.datanode.hostname=$host
dfs.datanode.http.address=127.0.0.1:0
END
  if ((namenodes > 1)); then ha_site; else echo "dfs.namenode.http-address=$host:${port[namenode.http]}"; fi
  if $kerberos; then secure_hdfs_site; fi
  for setting in "${overrides[@]}"; do
    [[ $setting == hive.* || $setting == metastore.* ]] || echo "$setting"
  done
}

ha_site() {
  cat <<END
dfs.nameservices=$nameservice
dfs.ha.namenodes.$nameservice=nn1,nn2
dfs.namenode.rpc-address.$nameservice.nn1=$host:${port[namenode]}
dfs.namenode.rpc-address.$nameservice.nn2=$host:${port[namenode2]}
dfs.namenode.http-address.$nameservice.nn1=$host:${port[namenode.http]}
dfs.namenode.http-address.$nameservice.nn2=$host:${port[namenode2.http]}
dfs.client.failover.proxy.provider.$nameservice=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
dfs.namenode.shared.edits.dir=file://$dir/hadoop/edits
dfs.ha.fencing.methods=shell(true)
END
}

secure_hdfs_site() {
  cat <<END
dfs.namenode.kerberos.principal=hdfs/_HOST@$realm
dfs.namenode.keytab.file=$dir/servers.keytab
dfs.datanode.kerberos.principal=hdfs/_HOST@$realm
dfs.datanode.keytab.file=$dir/servers.keytab
dfs.web.authentication.kerberos.principal=HTTP/_HOST@$realm
dfs.web.authentication.kerberos.keytab=$dir/servers.keytab
dfs.block.access.token.enable=true
dfs.data.transfer.protection=$protection
ignore.secure.ports.for.testing=true
END
  if [[ $protection == privacy ]]; then
    echo dfs.encrypt.data.transfer=true
    echo dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding
  fi
}

up_hdfs() {
  local nodes
  [[ -n $(stack_missing hdfs) ]] || return 0
  mapfile -t nodes < <(processes hdfs)
  start_process "${nodes[@]}"
  if ((namenodes > 1)); then hadoop_tool haadmin -transitionToActive nn1 >&2; fi
  # The Kerberos client is not the superuser, as the user who started a plain stack is.
  if $kerberos; then hadoop_tool hdfs -chmod 777 /; fi
}

# With no KMS, the NameNode can make encryption zones from this store, but no client can use them.
key_store() { echo "jceks://file$dir/zone-keys.jceks"; }

launch_namenode() {
  local command
  install_hdfs
  command=("${java[@]}" -Dlevel=INFO org.apache.hadoop.hdfs.server.namenode.NameNode
    -D "dfs.namenode.name.dir=file://$dir/hadoop/$1" -D "hadoop.security.key.provider.path=$(key_store)")
  if ((namenodes > 1)); then command+=(-D "dfs.ha.namenode.id=nn$([[ $1 == *2 ]] && echo 2 || echo 1)"); fi
  if [[ ! -d $dir/hadoop/$1 ]]; then
    "${command[@]}" -format -force >"$dir/format.log" 2>&1 || fail "$(tail -n 30 "$dir/format.log")"
    if $kerberos; then hadoop_tool key create zone-key -provider "$(key_store)" >/dev/null; fi
    if ((namenodes > 1)); then cp -r "$dir/hadoop/namenode" "$dir/hadoop/namenode2"; fi
  fi
  spawn "$1" "${command[@]}"
}

ready_namenode() { logged "$1" 'Starting services required for'; }

launch_datanode() {
  install_hdfs
  spawn "$1" "${java[@]}" -Dlevel=INFO org.apache.hadoop.hdfs.server.datanode.DataNode \
    -D "dfs.datanode.data.dir=file://$dir/hadoop/$1" -D "dfs.datanode.ipc.address=127.0.0.1:${port[$1]}" \
    -D "dfs.datanode.address=127.0.0.1:${port[$1.data]}"
}

ready_datanode() { # once it has reported to each NameNode that is up
  local namenode reports=0
  for namenode in $(numbered namenode "$namenodes"); do
    if listening "${port[$namenode]}"; then reports=$((reports + 1)); fi
  done
  logged "$1" 'Successfully sent block report' "$reports"
}

hadoop_tool() { # TOOL ARGS...
  local -A class=([hdfs]=fs.FsShell [dfsadmin]=hdfs.tools.DFSAdmin [haadmin]=hdfs.tools.DFSHAAdmin
    [ec]=hdfs.tools.ECAdmin [crypto]=hdfs.tools.CryptoAdmin [key]=crypto.key.KeyShell)
  [[ -d $dir/conf ]] || locked "$dir/lock" write_site_files
  install_hdfs
  LC_ALL=C.UTF-8 "${java[@]}" "org.apache.hadoop.${class[$1]}" "${@:2}"
}
