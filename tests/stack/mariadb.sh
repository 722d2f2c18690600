# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# MariaDB with its own data folder. Debian's core packages install no service.

install_mariadb() {
  need mariadbd '' mariadb-server-core
  need mariadb '' mariadb-client-core
}

launch_mariadb() {
  local options=(--no-defaults "--datadir=$dir/mariadb" "--user=$(id -un)" --innodb-log-file-size=8M
    --skip-name-resolve)
  install_mariadb
  [[ -d $dir/mariadb ]] || mariadb-install-db "${options[@]}" --skip-test-db >"$dir/mariadb-install.log" 2>&1 ||
    fail "MariaDB could not make its data folder: $(tail -n 3 "$dir/mariadb-install.log")"
  spawn mariadb mariadbd "${options[@]}" --bind-address=127.0.0.1 "--port=${port[mariadb]}" \
    "--socket=$dir/mariadb.socket"
}

ready_mariadb() { logged mariadb 'ready for connections'; }

mariadb_client() { # STATEMENTS, run as the administrator
  install_mariadb
  mariadb --no-defaults "--socket=$dir/mariadb.socket" "--user=$(id -un)" --batch --skip-column-names <<<"$1"
}
