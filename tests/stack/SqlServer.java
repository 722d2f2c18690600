import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Scanner;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Keeps one Spark alive for all queries, since starting it costs more than most tests.
 *
 * <p>A request is a format (tabs or json) and the statements, each ended by a zero byte. The reply is a
 * line, ok or error, and then the rows or the error. Nothing about a table is cached between requests.
 */
public final class SqlServer {
  private static final Pattern STATEMENT =
      Pattern.compile("(?s)(?:[^;'\"`]++|'(?:[^'\\\\]++|\\\\.)*+'|\"(?:[^\"\\\\]++|\\\\.)*+\"|`[^`]*+`|[^;])++");

  public static void main(String[] args) throws IOException {
    SparkSession spark = SparkSession.builder()
        .master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", false)
        .config("spark.sql.shuffle.partitions", 2)
        .config("spark.sql.ansi.enabled", false)
        .config("spark.sql.artifact.isolation.enabled", false)
        .config("spark.sql.hive.filesourcePartitionFileCacheSize", 0)
        .config("spark.sql.filesourceTableRelationCacheSize", 0)
        // Hadoop's own zstd codec needs libhadoop, which no jar holds. This one is Trino's.
        .config("spark.hadoop.io.compression.codecs", "io.airlift.compress.zstd.ZstdCodec")
        .enableHiveSupport()
        .getOrCreate();
    try (ServerSocket server = new ServerSocket(Integer.parseInt(args[0]), 50, InetAddress.getLoopbackAddress())) {
      while (true) {
        Socket client = server.accept();
        new Thread(() -> serve(spark, client)).start();
      }
    }
  }

  private static void serve(SparkSession spark, Socket client) {
    try (client) {
      Scanner request = new Scanner(client.getInputStream(), UTF_8).useDelimiter("\0");
      if (request.hasNext()) {
        client.getOutputStream().write(reply(spark, request.next(), request.next()).getBytes(UTF_8));
      }
    } catch (IOException error) {
      error.printStackTrace();
    }
  }

  private static String reply(SparkSession spark, String format, String statements) {
    try {
      SparkSession session = spark.newSession();
      SparkSession.setActiveSession(session);
      StringBuilder reply = new StringBuilder("ok\n");
      ObjectMapper json = new ObjectMapper();
      for (String statement : STATEMENT.matcher(statements).results().map(MatchResult::group).toList()) {
        for (List<String> row : statement.isBlank() ? List.<List<String>>of() : rows(session.sql(statement))) {
          reply.append(format.equals("json") ? json.writeValueAsString(row) : String.join("\t", row)).append('\n');
        }
      }
      return reply.toString();
    } catch (Throwable error) {
      StringBuilder reply = new StringBuilder("error\n");
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        reply.append(cause).append('\n');
      }
      return reply.toString();
    }
  }

  private static List<List<String>> rows(Dataset<Row> result) {
    String[] names = IntStream.range(0, result.columns().length).mapToObj(i -> "c" + i).toArray(String[]::new);
    String[] casts = Arrays.stream(names).map(name -> "string(" + name + ")").toArray(String[]::new);
    List<List<String>> rows = new ArrayList<>();
    if (names.length > 0) {
      for (Row row : result.toDF(names).selectExpr(casts).collectAsList()) {
        rows.add(IntStream.range(0, names.length).mapToObj(i -> Objects.toString(row.get(i), "NULL")).toList());
      }
    }
    return rows;
  }
}
