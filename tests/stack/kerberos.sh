# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# An MIT KDC for one stack. The client, logferry@LOGFERRY.TEST, gets short tickets; the servers, long ones.

realm=LOGFERRY.TEST

use_kerberos() {
  need krb5kdc krb5 krb5-kdc krb5-admin-server krb5-user
  export KRB5_CONFIG=$dir/krb5.conf KRB5_KDC_PROFILE=$dir/kdc.conf
}

launch_kdc() {
  use_kerberos
  [[ -f $dir/client.keytab ]] || create_realm >"$dir/realm.log" 2>&1 || fail "$(<"$dir/realm.log")"
  spawn kdc krb5kdc -n
}

create_realm() {
  # Servers accept a ticket for `clockskew` past its end, so the default would hide an expired one.
  cat >"$KRB5_CONFIG" <<END
[libdefaults]
  default_realm = $realm
  default_ccache_name = FILE:$dir/default.ccache
  clockskew = 20
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  $realm = {
    kdc = 127.0.0.1:${port[kdc]}
  }
END
  cat >"$KRB5_KDC_PROFILE" <<END
[kdcdefaults]
  kdc_listen = 127.0.0.1:${port[kdc]}
  kdc_tcp_listen = 127.0.0.1:${port[kdc]}
[realms]
  $realm = {
    database_name = $dir/principals
    key_stash_file = $dir/principals.key
  }
[logging]
  default = STDERR
END
  kdb5_util create -s -P test-only && kadmin.local <<END && [[ -f $dir/client.keytab ]]
addprinc -randkey hdfs/localhost
addprinc -randkey hive/localhost
addprinc -randkey HTTP/localhost
addprinc -randkey -maxlife "$ticket_seconds seconds" -maxrenewlife 0 logferry
ktadd -k "$dir/servers.keytab" hdfs/localhost hive/localhost HTTP/localhost
ktadd -k "$dir/client.keytab" logferry
END
}

client_ticket() { # CACHE
  use_kerberos
  kinit -k -t "$dir/client.keytab" -c "FILE:$1" logferry
}
