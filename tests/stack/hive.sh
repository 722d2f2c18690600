# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# A Hive metastore on Derby, and Spark SQL to read its tables back.

spark=org.apache.spark:spark-hive_2.13:4.3.0

install_hive() { use_metastore; use_spark; }

# Compiles a helper of ours, once for each version of its source, and prints its folder.
compiled() { # CLASS JAVAC_OPTION...
  local classes
  classes=$home/classes/$(cat "$parts/$1.java" - <<<"$*" | cksum | tr ' ' -)
  [[ -d $classes ]] || locked "$home/javac.lock" compile "$classes" "$@" || exit
  echo "$classes"
}

compile() {
  [[ -d $1 ]] && return
  "$(jdk 25)/bin/javac" -Xlint:all,-path,-options,-classfile -Werror -proc:none -d "$1.new" "${@:3}" "$parts/$2.java" >&2 && mv "$1.new" "$1"
}

use_hive_java() { # JDK_HOME CLASSPATH
  use_java "$@"
  java+=("-Dlog4j.configurationFile=$parts/log4j2.properties"
    --add-opens=java.base/{java.{lang,lang.invoke,io,net,nio,util,util.concurrent},sun.{nio.ch,util.calendar}}"=ALL-UNNAMED"
    --add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED)
}

use_spark() {
  local java_home jars classes
  java_home=$(jdk 25)
  jars=$(classpath "$spark")
  classes=$(compiled SqlServer --release 25 -cp "$jars")
  jars+=:$(connectors_classpath)
  use_hive_java "$java_home" "$classes:$jars"
  use_s3_server
}

use_metastore() {
  local java_home jars classes
  if [[ $metastore_version == [013].* ]]; then java_home=$(jdk 8); else java_home=$(jdk 17 21); fi
  jars=$(metastore_classpath)
  # It runs in the metastore's JVM, and the oldest of those is Java 8.
  classes=$(compiled Loopback --release 8)
  use_hive_java "$java_home" "$classes:$jars"
}

metastore_classpath() {
  local hive=org.apache.hive hadoop=org.apache.hadoop version=$metastore_version
  case $version in
    [01].*) classpath "$hive:hive-"{metastore,exec}":$version" "$hadoop:hadoop-client:2.7.3" \
      '-org.apache.calcite:*' ;;
    2.3.10) classpath "$spark" ;;
    3.*) classpath "$hive:hive-standalone-metastore:$version" "$hadoop:hadoop-client-"{api,runtime}:3.3.6 \
      commons-cli:commons-cli:1.2 commons-collections:commons-collections:3.2.2 "-$hadoop:*" ;;
    # hive-exec holds the server's classes too, but does not name what they need.
    4.*) classpath "$hive:hive-"{exec,metastore}":$version" "$hadoop:hadoop-client-"{api,runtime}:3.5.0 \
      org.datanucleus:{datanucleus-{core,rdbms}:6.0.10,datanucleus-api-jdo:6.0.3,javax.jdo:3.2.0-release} \
      com.cronutils:cron-utils:9.2.1 "$hadoop:hadoop-hdfs:3.5.0" org.antlr:antlr4-runtime:4.9.3 \
      "-$hadoop:*" '-org.apache.'{calcite,atlas,ranger}':*' "-$hive:hive-llap-tez" ;;
    *) fail "--metastore takes 1.2.x, 2.3.10, 3.x or 4.x" ;;
  esac
}

metastore_uri() {
  if has hive; then
    echo "thrift://$host:${port[metastore]}"
  else
    echo "${LOGFERRY_TEST_METASTORE:-thrift://127.0.0.1:19083}"
  fi
}

warehouse_url() {
  if [[ $(hdfs_url) == file:* ]]; then echo "file://$dir/warehouse"; else echo "$(hdfs_url)/user/hive/warehouse"; fi
}

hive_site() {
  local setting
  cat <<END
hive.metastore.uris=$(metastore_uri)
hive.metastore.warehouse.dir=$(warehouse_url)
hive.metastore.schema.verification=false
datanucleus.schema.autoCreateAll=true
javax.jdo.option.ConnectionURL=jdbc:derby:$dir/derby;create=true
END
  if [[ $metastore_version == [34].* ]]; then
    # The defaults name classes of the query engine, and tables that only a schema script creates.
    echo metastore.task.threads.{always,remote}=org.apache.hadoop.hive.metastore.events.EventCleanerTask
    echo metastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy
  fi | tr ' ' '\n'
  if $kerberos; then
    echo hive.metastore.sasl.enabled=true
    echo "hive.metastore.kerberos.principal=hive/_HOST@$realm"
    echo "hive.metastore.kerberos.keytab.file=$dir/servers.keytab"
  fi
  for setting in "${overrides[@]}"; do
    if [[ $setting == hive.* || $setting == metastore.* ]]; then echo "$setting"; fi
  done
}

launch_metastore() {
  use_metastore
  spawn metastore "${java[@]}" -Dlevel=INFO -Dderby.system.durability=test Loopback \
    org.apache.hadoop.hive.metastore.HiveMetaStore -p "${port[metastore]}"
}

ready_metastore() { logged metastore 'Started the new metaserver'; }

launch_sql() {
  [[ -d $dir/conf ]] || write_site_files
  use_spark
  # Spark's built-in client calls get_table, which Hive 4 no longer has.
  if [[ $metastore_version == 4.* ]]; then
    java+=("-Dspark.sql.hive.metastore."{"version=$metastore_version","jars=$(metastore_classpath)"})
  fi
  if $kerberos; then
    java+=("-Dspark.kerberos."{"principal=hdfs/localhost@$realm","keytab=$dir/servers.keytab"}
      -Dspark.security.credentials.{hive,hadoopfs}".enabled=false"
      "-Dspark.hadoop.yarn.resourcemanager.principal=hdfs/localhost@$realm")
  fi
  spawn sql env SPARK_LOCAL_IP=127.0.0.1 "${java[@]}" -Xmx2g "-Djava.io.tmpdir=$dir" "-Dspark.sql.warehouse.dir=$(warehouse_url)" \
    SqlServer "${port[sql]}"
}

sql() { # [--json] STATEMENTS
  local format=tabs status
  if [[ $1 == --json ]]; then format=json; shift; fi
  locked "$dir/lock" start_process sql
  exec 3<>"/dev/tcp/127.0.0.1/${port[sql]}"
  printf '%s\0' "$format" "$1" >&3
  read -r -t 300 status <&3 || fail "Spark SQL gave no answer: see $dir/sql.log"
  [[ $status == ok ]] || fail "$(cat <&3)"
  cat <&3
}
