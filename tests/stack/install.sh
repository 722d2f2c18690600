# shellcheck shell=bash
# Fetches programs and jars into $home, once. A download that was cut short is never taken for whole.

# Root's own home is closed to the unprivileged user that a search node runs as.
if ((EUID == 0)); then
  home=${CLUSTER_HOME:-/var/tmp/logferry-cluster}
else
  home=${CLUSTER_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/logferry-cluster}
fi
umask 022
mkdir -p "$home"
home=$(realpath "$home")

# Short-lived and mostly idle JVMs: compiling less and collecting on one thread halves their CPU time.
frugal_java=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true)

fail() {
  echo "error: $*" >&2
  exit 1
}

locked() { # FILE COMMAND...: tests call in parallel
  (
    flock 9
    "${@:2}"
  ) 9>"$1"
}

from_conda() { # FOLDER PACKAGE
  [[ -n $2 ]] && command -v micromamba >/dev/null || return 1
  echo "installing $2 from conda-forge" >&2
  rm -rf "$1"
  micromamba create -y -q -p "$1" --override-channels -c conda-forge "$2" >&2
}

from_apt() { # PACKAGE...
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  (($#)) && command -v apt-get >/dev/null || return 1
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "installing $* with apt" >&2
  "${apt[@]}" update >&2 && "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# Puts COMMAND on PATH. conda-forge comes first, since it changes nothing outside $home.
need() { # COMMAND CONDA_PACKAGE [DEBIAN_PACKAGE...]
  PATH=$PATH:/usr/sbin:/sbin:$home/tools/$1/bin:$home/tools/$1/sbin
  locked "$home/$1.lock" install_command "$@"
}

install_command() {
  command -v "$1" >/dev/null || from_conda "$home/tools/$1" "$2" || from_apt "${@:3}" ||
    fail "$1 is missing: install ${3:+the Debian package ${*:3}, }${3:+${2:+or }}${2:+micromamba, }then run this again"
}

# Prints the home of a JDK of one of these major versions; installs the first if there is none.
jdk() {
  find_jdk "$@" || {
    locked "$home/jdk.lock" install_jdk "$1"
    find_jdk "$1"
  }
}

find_jdk() {
  local major folder javac
  javac=$(realpath "$(command -v javac || echo /)")
  for major; do
    for folder in "${JAVA_HOME:-}" "${javac%/bin/javac}" /usr/lib/jvm/* "$home/tools/jdk$major"{/lib/jvm,}; do
      [[ -x $folder/bin/javac ]] || continue
      # conda-forge's JDK 8 has no release file.
      if [[ $folder == "$home/tools/jdk$major" ]] ||
        grep -Eqs "^JAVA_VERSION=\"(1\.)?${major}[.\"]" "$folder/release"; then
        echo "$folder"
        return
      fi
    done
  done
  return 1
}

install_jdk() {
  find_jdk "$1" >/dev/null || from_conda "$home/tools/jdk$1" "openjdk=$1" ||
    from_apt "openjdk-$1-jdk-headless" || fail "JDK $1 is missing: install it and set JAVA_HOME"
}

# Prints the class path of these artifacts and all that they need. One that starts with - is left out.
classpath() { # [-]GROUP:ARTIFACT[:VERSION[:TYPE]]...
  local folder
  folder=$home/classpaths/$(cksum <<<"$*" | tr ' ' -)
  [[ -f $folder/classpath ]] || locked "$home/maven.lock" resolve "$folder" "$@" || exit
  cat "$folder/classpath"
}

resolve() {
  local folder=$1 java_home
  shift
  [[ -f $folder/classpath ]] && return
  need mvn maven maven || exit
  java_home=$(jdk 25) || exit
  echo "fetching $1 with Maven" >&2
  mkdir -p "$folder"
  pom "$@" >"$folder/pom.xml"
  JAVA_HOME=$java_home MAVEN_OPTS="${frugal_java[*]} ${MAVEN_OPTS:-}" mvn -B -q -U -f "$folder/pom.xml" \
    "-Dmaven.repo.local=$home/maven" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath \
    -DincludeScope=runtime -Dmdep.outputFile=partial >"$folder/log" 2>&1 ||
    fail "Maven could not fetch $1: $(head -n 3 "$folder/log")"
  mv "$folder/partial" "$folder/classpath"
}

pom() {
  local coordinates group artifact version type exclusions=
  for coordinates in -jdk.tools:jdk.tools "$@"; do
    [[ $coordinates == -* ]] || continue
    IFS=: read -r group artifact <<<"${coordinates#-}"
    exclusions+="<exclusion><groupId>$group</groupId><artifactId>$artifact</artifactId></exclusion>"
  done
  echo '<project><modelVersion>4.0.0</modelVersion>'
  echo '<groupId>logferry</groupId><artifactId>servers</artifactId><version>0</version><dependencies>'
  for coordinates; do
    [[ $coordinates == -* ]] && continue
    IFS=: read -r group artifact version type <<<"$coordinates"
    echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
    echo "<type>${type:-jar}</type><exclusions>$exclusions</exclusions></dependency>"
  done
  echo '</dependencies></project>'
}
