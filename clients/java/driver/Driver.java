import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import dev.tensorwell.ProblemException;
import dev.tensorwell.Request;
import dev.tensorwell.Shape;
import dev.tensorwell.Signature;
import dev.tensorwell.TensorFile;
import dev.tensorwell.TensorView;
import dev.tensorwell.TensorWriter;
import dev.tensorwell.TensorwellClient;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Locale;

/** Puts the library's public API behind the commands of the conformance suite and benchmark. */
final class Driver {
  private Driver() {}

  public static void main(String[] args) {
    try {
      if (args.length == 2 && args[0].equals("conformance")) {
        conformance(client(args[1]));
      } else if (args.length == 4 && args[0].equals("download")) {
        download(client(args[1]), Path.of(args[2]), args[3]);
      } else if (args.length == 3 && args[0].equals("rewrite")) {
        rewrite(Path.of(args[1]), Path.of(args[2]));
      } else {
        System.err.println(
            "usage: driver conformance URL | download URL REQUEST_FILE OUT | rewrite IN OUT");
        System.exit(2);
      }
    } catch (IOException error) {
      System.err.println(error);
      System.exit(1);
    }
  }

  private static TensorwellClient client(String url) {
    String key = System.getenv().getOrDefault("TENSORWELL_API_KEY", "");
    TensorwellClient.Builder builder = TensorwellClient.builder(url);
    return (key.isBlank() ? builder : builder.apiKey(key)).build();
  }

  private static void conformance(TensorwellClient client) throws IOException {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    for (String line; (line = in.readLine()) != null; ) {
      if (!line.isBlank()) {
        out.println(answer(client, JsonParser.parseString(line).getAsJsonObject()));
      }
    }
  }

  private static JsonObject answer(TensorwellClient client, JsonObject line) {
    JsonObject answer = new JsonObject();
    try {
      if (line.has("promotion")) {
        return Signatures.promotion();
      }
      if (line.has("signature")) {
        return withSignature(client, line);
      }
      Request request =
          line.has("body")
              ? Request.fromJson(line.get("body").getAsString())
              : TypedRequests.build(line.getAsJsonObject("request"));
      return describe(client.fetch(request));
    } catch (ProblemException problem) {
      answer.addProperty("status", problem.status());
      answer.addProperty("code", problem.code());
    } catch (IOException | RuntimeException error) {
      // Reported in place, so that one failing case does not hide the rest.
      answer.addProperty("error", error.toString());
    }
    return answer;
  }

  private static JsonObject withSignature(TensorwellClient client, JsonObject line)
      throws IOException {
    Signature signature;
    try {
      signature = Signature.fromJson(line.get("signature").getAsString());
    } catch (IllegalArgumentException error) {
      JsonObject answer = new JsonObject();
      answer.addProperty("invalid", error.getMessage());
      return answer;
    }
    return line.has("file")
        ? Signatures.describe(client.check(Path.of(line.get("file").getAsString()), signature))
        : describe(client.fetch(Signatures.sample(client, signature, line)));
  }

  private static JsonObject describe(TensorFile file) {
    JsonObject tensors = new JsonObject();
    file.tensors().forEach(tensor -> tensors.add(tensor.name(), describe(tensor)));
    JsonObject answer = new JsonObject();
    answer.add("tensors", tensors);
    return answer;
  }

  private static JsonObject describe(TensorView tensor) {
    JsonArray shape = new JsonArray();
    tensor.shape().dimensions().forEach(shape::add);
    JsonObject fields = new JsonObject();
    fields.addProperty("dtype", tensor.dtype().torchName());
    fields.add("shape", shape);
    fields.addProperty("hex", HexFormat.of().formatHex(Encoder.encode(tensor)));
    return fields;
  }

  private static void download(TensorwellClient client, Path spec, String out) throws IOException {
    Request request =
        TypedRequests.build(JsonParser.parseString(Files.readString(spec)).getAsJsonObject());
    long start = System.nanoTime();
    switch (out) {
      case "-" -> client.stream(request, new FileOutputStream(FileDescriptor.out).getChannel());
      case "null" -> client.stream(request, new Discard());
      default -> client.save(request, Path.of(out));
    }
    System.err.printf(Locale.ROOT, "seconds %.6f%n", (System.nanoTime() - start) / 1e9);
  }

  private static void rewrite(Path in, Path out) throws IOException {
    try (TensorFile file = TensorFile.open(in)) {
      TensorWriter writer = new TensorWriter().metadata(file.metadata());
      file.tensors().forEach(tensor -> add(writer, tensor));
      writer.save(out);
    }
  }

  private static void add(TensorWriter writer, TensorView tensor) {
    String name = tensor.name();
    Shape shape = tensor.shape();
    switch (tensor.dtype()) {
      case BOOL -> writer.add(name, shape, tensor.toBooleanArray());
      case INT32 -> writer.add(name, shape, tensor.toIntArray());
      case INT64 -> writer.add(name, shape, tensor.toLongArray());
      case FLOAT32 -> writer.add(name, shape, tensor.toFloatArray());
      case FLOAT64 -> writer.add(name, shape, tensor.toDoubleArray());
      case QINT8, QUINT8, QINT32 -> {
        ByteBuffer stored = ByteBuffer.wrap(Encoder.encode(tensor)).order(ByteOrder.LITTLE_ENDIAN);
        writer.add(name, shape, tensor.dtype(), tensor.quantization().orElseThrow(), stored);
      }
      default -> writer.add(name, shape, tensor.dtype(), Encoder.encode(tensor));
    }
  }

  private static final class Discard implements WritableByteChannel {
    @Override
    public int write(ByteBuffer bytes) {
      int count = bytes.remaining();
      bytes.position(bytes.limit());
      return count;
    }

    @Override
    public boolean isOpen() {
      return true;
    }

    @Override
    public void close() {}
  }
}
