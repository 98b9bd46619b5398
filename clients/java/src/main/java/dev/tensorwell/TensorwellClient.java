package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import javax.net.ssl.SSLContext;

/**
 * Talks to one Tensorwell server. It is immutable and thread-safe: make one and share it.
 *
 * <p>Every call blocks. A broken download resumes where it stopped, and a busy server is asked
 * again after its Retry-After. What still fails is a {@link TensorwellException}. Interrupting the
 * thread ends a call with an {@link IOException}, and leaves the thread's flag set.
 */
public final class TensorwellClient {
  private static final int MAX_ANSWER_BYTES = 256 << 20;

  private final Wire wire;
  private final int retries;

  private TensorwellClient(Wire wire, int retries) {
    this.wire = wire;
    this.retries = retries;
  }

  /** Makes a client with the default settings. The URL may have a path prefix. */
  public static TensorwellClient create(String url) {
    return builder(url).build();
  }

  /** Starts a client that has settings. The URL may have a path prefix. */
  public static Builder builder(String url) {
    return new Builder(url);
  }

  /** Checks a request and says what its file would hold, without making anything. */
  public Plan plan(Request request) throws IOException {
    return ask("/v1/plan", request.toJson(), answer -> Plan.parse(answer, wire.baseUrl));
  }

  /**
   * Gives a request for tensors that fit a signature, to fetch or save like any other. Each file
   * that it makes has new numbers.
   *
   * @param dims every length that is not fixed; an unnamed one is written as {@code pixels.2}
   */
  public Request sample(Signature signature, Map<String, ? extends Number> dims)
      throws IOException {
    return sample(signature, dims, JsonNull.INSTANCE);
  }

  /** Gives such a request with a seed. A negative one stands for its unsigned value. */
  public Request sample(Signature signature, Map<String, ? extends Number> dims, long seed)
      throws IOException {
    return sample(signature, dims, Scalars.json(seed));
  }

  /**
   * Says whether a file's tensors fit a signature. Only their names, dtypes and shapes are sent, so
   * {@code min} and {@code max} are not checked.
   */
  public SignatureReport check(TensorFile file, Signature signature) throws IOException {
    JsonArray layouts = new JsonArray();
    for (TensorView tensor : file.tensors()) {
      JsonArray shape = Json.array(tensor.shape().toArray());
      layouts.add(SignatureJson.layout(tensor.name(), tensor.dtype(), shape));
    }
    JsonObject body = new JsonObject();
    body.add("signature", SignatureJson.write(signature));
    body.add("tensors", layouts);
    return ask("/v1/signatures/check", Json.sendable(body.toString()), SignatureReport::parse);
  }

  /** Checks a saved file of any size in the same way. It reads only the header. */
  public SignatureReport check(Path path, Signature signature) throws IOException {
    try (TensorFile file = TensorFile.open(path)) {
      return check(file, signature);
    }
  }

  /** Downloads into memory, up to 4 GiB or half of the JVM's heap limit, whichever is less. */
  public TensorFile fetch(Request request) throws IOException {
    return fetch(request, Math.min(4L << 30, Runtime.getRuntime().maxMemory() / 2));
  }

  /**
   * Downloads into the heap. The result needs no closing.
   *
   * @throws TooLargeException before reading the file, if it has more than {@code maxBytes}
   */
  public TensorFile fetch(Request request, long maxBytes) throws IOException {
    if (maxBytes < 0) {
      throw new IllegalArgumentException("maxBytes must be at least 0, not " + maxBytes);
    }
    try (Transfer transfer = new Transfer(wire, retries, request)) {
      long size = transfer.start().size();
      if (size > maxBytes) {
        String message = "the file has " + size + " bytes, past the cap of " + maxBytes;
        throw new TooLargeException(message + "; raise maxBytes, or use save()", null);
      }
      Storage.Memory memory = new Storage.Memory(size);
      transfer.copyTo(memory, Progress.NONE);
      return new TensorFile(memory);
    }
  }

  /** Downloads to a file, as {@link #save(Request, Path, Progress)} does. */
  public Download save(Request request, Path path) throws IOException {
    return save(request, path, Progress.NONE);
  }

  /**
   * Downloads to a file in flat memory. The path is replaced only once the file is whole and its
   * header is checked, so a failure leaves it as it was.
   */
  public Download save(Request request, Path path, Progress progress) throws IOException {
    return WholeFile.write(path, channel -> stream(request, channel, progress));
  }

  /** Writes the file to a stream in flat memory, and leaves the stream open. */
  public Download stream(Request request, OutputStream sink) throws IOException {
    return stream(request, sink, Progress.NONE);
  }

  /** Writes the file to a stream in flat memory, reporting progress, and leaves it open. */
  public Download stream(Request request, OutputStream sink, Progress progress) throws IOException {
    Download download = download(request, Sink.of(sink), progress);
    sink.flush();
    return download;
  }

  /** Writes the file to a blocking channel in flat memory, and leaves the channel open. */
  public Download stream(Request request, WritableByteChannel sink) throws IOException {
    return stream(request, sink, Progress.NONE);
  }

  /** Writes the file to a blocking channel, reporting progress, and leaves it open. */
  public Download stream(Request request, WritableByteChannel sink, Progress progress)
      throws IOException {
    return download(request, Sink.of(sink), progress);
  }

  private Request sample(Signature signature, Map<String, ? extends Number> dims, JsonElement seed)
      throws IOException {
    JsonObject lengths = new JsonObject();
    dims.forEach(lengths::addProperty);
    JsonObject body = new JsonObject();
    body.add("signature", SignatureJson.write(signature));
    body.add("dims", lengths);
    body.add("seed", seed);
    String json = Json.sendable(body.toString());
    return ask("/v1/signatures/sample", json, answer -> Request.fromJson(answer.toString()));
  }

  /** Posts to a route that answers in JSON. */
  private <T> T ask(String path, String json, Function<JsonObject, T> reader) throws IOException {
    byte[] body =
        new Retries(wire, retries)
            .run(false, () -> wire.read(wire.post(path, json), MAX_ANSWER_BYTES));
    try {
      return reader.apply(Json.parse(body, "the answer"));
    } catch (IllegalArgumentException error) {
      String message = " did not answer as a Tensorwell server does: " + error.getMessage();
      throw new TransportException(wire.origin + message, error);
    }
  }

  private Download download(Request request, Sink sink, Progress progress) throws IOException {
    Objects.requireNonNull(progress, "progress");
    try (Transfer transfer = new Transfer(wire, retries, request)) {
      transfer.start();
      return transfer.copyTo(sink, progress);
    }
  }

  /** Gathers a client's settings. Not thread-safe. */
  public static final class Builder {
    private final URI url;
    private String apiKey = "";
    private Duration timeout = Duration.ofSeconds(60);
    private int retries = 30;
    private SSLContext sslContext;
    private HttpClient http;

    private Builder(String text) {
      if (!text.matches("(?i)https?://.*")) {
        throw new IllegalArgumentException(
            "the server's URL must start with http:// or https://, unlike \"" + text + "\"");
      }
      url = URI.create(text);
      if (url.getHost() == null || url.getPort() > 65535) {
        throw new IllegalArgumentException("the server's URL has no valid host and port");
      }
      if (url.getUserInfo() != null || url.getQuery() != null || url.getFragment() != null) {
        throw new IllegalArgumentException(
            "the server's URL cannot have a user, query or fragment; give a key to apiKey()");
      }
    }

    /** Sends this key as a bearer token. */
    public Builder apiKey(String apiKey) {
      if (!apiKey.strip().matches("[ -~]+")) {
        throw new IllegalArgumentException("an API key is printable ASCII, and not empty");
      }
      this.apiKey = apiKey.strip();
      return this;
    }

    /** Sets the longest silence from the server, by default 60 s. A download may take any time. */
    public Builder timeout(Duration timeout) {
      if (timeout.isNegative() || timeout.isZero() || timeout.toDays() > 365) {
        throw new IllegalArgumentException(
            "the timeout must be positive and at most a year, not " + timeout);
      }
      this.timeout = timeout;
      return this;
    }

    /** Sets how many failures in a row, with no bytes between them, are retried: by default 30. */
    public Builder retries(int retries) {
      if (retries < 0) {
        throw new IllegalArgumentException("retries must be at least 0, not " + retries);
      }
      this.retries = retries;
      return this;
    }

    /** Uses this context for https, to trust a private authority or present a certificate. */
    public Builder sslContext(SSLContext sslContext) {
      this.sslContext = Objects.requireNonNull(sslContext, "sslContext");
      return this;
    }

    /**
     * Sends through your own HttpClient, with its proxy, TLS settings and executor. It is slower
     * than the default on a fast link. If it follows redirects and there is an API key, a copy with
     * its settings is used, so that the key stays with the server.
     */
    public Builder httpClient(HttpClient http) {
      this.http = Objects.requireNonNull(http, "http");
      return this;
    }

    /** Makes the client. Nothing is sent yet. */
    public TensorwellClient build() {
      if (http != null && sslContext != null) {
        throw new IllegalStateException("set the SSLContext on your own HttpClient instead");
      }
      return new TensorwellClient(new Wire(transport(), url, apiKey, timeout), retries);
    }

    private Transport transport() {
      if (http == null) {
        return new UrlTransport(sslContext == null ? null : sslContext.getSocketFactory());
      }
      return Transport.of(apiKey.isEmpty() ? http : Transport.withoutRedirects(http));
    }
  }
}
