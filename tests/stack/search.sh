# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# One OpenSearch or Elasticsearch node, from the cut-down distribution that their makers publish for tests.

install_search() {
  product=${search_version%%-*}
  release=${search_version#*-}
  distribution=$home/distributions/$search_version
  case $search_version in
    elasticsearch-7.*) search_java=$(jdk 8) ;;
    elasticsearch-9.* | opensearch-3.*) search_java=$(jdk 21) ;;
    *) search_java=$(jdk 17 21) ;;
  esac
  [[ -d $distribution ]] || locked "$home/search.lock" unpack_search
}

unpack_search() {
  local zip staging=$distribution.new
  [[ -d $distribution ]] && return
  zip=$(classpath "org.$product.distribution.integ-test-zip:$product:$release:zip" '-*:*')
  rm -rf "$staging"
  mkdir -p "$staging"
  (cd "$staging" && "$search_java/bin/jar" xf "$zip")
  chmod +x "$staging/$search_version"/bin/*
  mkdir -p "$staging/$search_version/plugins"
  # Elasticsearch publishes no jar of this module.
  [[ $product == elasticsearch ]] || add_ingest_processors "$staging/$search_version/modules/ingest-common"
  mv "$staging/$search_version" "$distribution"
  rmdir "$staging"
}

add_ingest_processors() { # FOLDER
  local path jars
  path=$(classpath "org.opensearch.plugin:ingest-common:$release")
  IFS=: read -ra jars <<<"$path"
  mkdir "$1"
  cp "${jars[@]}" "$1"
  cat >"$1/plugin-descriptor.properties" <<END
name=ingest-common
description=The standard ingest processors
classname=org.opensearch.ingest.common.IngestCommonPlugin
version=$release
opensearch.version=$release
java.version=1.8
END
}

launch_search() {
  local as=() prefix node=$dir/search
  install_search
  prefix=${product/elasticsearch/es}
  prefix=${prefix^^}
  [[ -d $node ]] || configure_search "$node"
  # A search node refuses to run as root.
  if ((EUID == 0)); then
    chown -R nobody "$node"
    as=(setpriv --reuid=nobody "--regid=$(id -g nobody)" --clear-groups)
  fi
  spawn search "${as[@]}" env "JAVA_HOME=$search_java" "${prefix}_JAVA_HOME=$search_java" \
    "${prefix}_PATH_CONF=$node/config" "${prefix}_TMPDIR=$node/tmp" "$distribution/bin/$product"
}

configure_search() { # FOLDER
  mkdir -p "$1"/{config/jvm.options.d,tmp,logs}
  cp "$parts/log4j2.properties" "$1/config"
  printf '%s\n' "${frugal_java[@]}" -Xms1g -Xmx1g -Dlevel=INFO "-Djava.io.tmpdir=$1/tmp" >"$1/config/jvm.options"
  cat >"$1/config/$product.yml" <<END
discovery.type: single-node
network.host: 127.0.0.1
http.port: ${port[search]}
transport.port: ${port[search.transport]}
path.data: $1/data
path.logs: $1/logs
cluster.routing.allocation.disk.threshold_enabled: false
END
  if [[ -d $distribution/modules/x-pack-security ]]; then
    echo 'xpack.security.enabled: false' >>"$1/config/$product.yml"
  fi
}

ready_search() { logged search 'recovered \[[0-9]*\] indices'; }
