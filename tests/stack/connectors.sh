# shellcheck shell=bash disable=SC2154 # stack.sh sets the stack's variables
# What lets Spark write to MariaDB and to the S3 server.

# Hadoop asks for the whole AWS SDK, which is over half a gigabyte. These parts of it are enough.
connectors_classpath() {
  classpath org.apache.hadoop:hadoop-aws:3.5.0 org.mariadb.jdbc:mariadb-java-client:3.5.6 \
    software.amazon.awssdk:{s3,s3-transfer-manager,apache-client,netty-nio-client,sts}:2.35.4 \
    -software.amazon.awssdk:bundle '-io.netty:*' '-org.slf4j:*'
}

# Adds to $java. With one endpoint and static keys, no request can go to a cloud.
use_s3_server() {
  local endpoint=${LOGFERRY_TEST_S3:-http://127.0.0.1:19000}
  if has s3; then endpoint=http://127.0.0.1:${port[s3]}; fi
  java+=(-Daws.disableEc2Metadata=true
    "-Dspark.hadoop.fs.s3a."{"endpoint=$endpoint",endpoint.region=us-east-1,path.style.access=true}
    "-Dspark.hadoop.fs.s3a."{access.key=logferry,secret.key=logferry-test-secret}
    -Dspark.hadoop.fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider)
}
