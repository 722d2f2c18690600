# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# MinIO with one bucket and static keys. It calls nobody: no update check, console or telemetry.

install_s3() { need minio minio-server; }

launch_s3() {
  install_s3
  mkdir -p "$dir/s3/logferry"
  # MINIO_CI_CD lets it keep its data on the system's disk, and makes it reserve less memory.
  spawn s3 env MINIO_ROOT_USER=logferry MINIO_ROOT_PASSWORD=logferry-test-secret MINIO_CI_CD=on \
    MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
    minio server --address "127.0.0.1:${port[s3]}" --certs-dir "$dir/s3-certs" "$dir/s3"
}

ready_s3() { logged s3 '^API: '; }
