package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import java.io.EOFException;
import java.io.IOException;
import java.math.BigInteger;
import java.net.URLEncoder;
import java.net.http.HttpHeaders;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;

/** One download, over as many connections as it takes. */
final class Transfer implements AutoCloseable {
  private final Wire wire;
  private final Retries retries;
  private final Request request;
  private Download file;
  private Body body;
  private long position;

  Transfer(Wire wire, int retries, Request request) {
    this.wire = wire;
    this.retries = new Retries(wire, retries);
    this.request = request;
  }

  /** Sends the request, and learns what is coming. */
  Download start() throws IOException {
    file = retries.run(false, () -> accept(wire.post("/v1/tensors", request)));
    return file;
  }

  /** The sink is called outside the retries, so that its failure is never taken for a cut. */
  Download copyTo(Sink sink, Progress progress) throws IOException {
    progress.update(0, file.size());
    while (position < file.size()) {
      sink.write(retries.run(true, this::nextBatch));
      progress.update(position, file.size());
    }
    awaitEnd();
    return file;
  }

  @Override
  public void close() {
    if (body != null) {
      body.close();
      body = null;
    }
  }

  private ByteBuffer[] nextBatch() throws IOException, InterruptedException {
    try {
      if (body == null) {
        resume();
      }
      ByteBuffer[] batch = body.next(wire.timeout);
      if (batch.length == 0) {
        throw new EOFException("the body ended at byte " + position + " of " + file.size());
      }
      for (ByteBuffer buffer : batch) {
        position += buffer.remaining();
      }
      if (position > file.size()) {
        throw new TransportException(wire.origin + " sent more bytes than the file has", null);
      }
      retries.progressed();
      return batch;
    } catch (IOException error) {
      close();
      throw error;
    }
  }

  /** Closing just before HttpClient sees the end would drop a connection that it can reuse. */
  private void awaitEnd() {
    try {
      body.next(wire.timeout);
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    } catch (IOException afterLastByte) {
      close();
    }
  }

  private void resume() throws IOException, InterruptedException {
    String query = "?offset=" + position + "&etag=" + URLEncoder.encode(file.etag(), UTF_8);
    String changed = wire.origin + " now makes other bytes for this request; start again";
    Download rest;
    try {
      rest = accept(wire.post("/v1/tensors" + query, pinned()));
    } catch (ProblemException problem) {
      throw problem.code().equals("file_changed")
          ? new FileChangedException(changed, problem)
          : problem;
    }
    if (!rest.etag().equals(file.etag())) {
      throw new FileChangedException(changed, null);
    }
    if (rest.size() != file.size() - position) {
      throw new TransportException(wire.origin + " ignored the offset to resume from", null);
    }
  }

  private Download accept(HttpResponse<Body> response) throws TransportException {
    body = response.body();
    HttpHeaders headers = response.headers();
    String etag = headers.firstValue("ETag").orElse("").replaceAll("^W/|\"", "");
    long length = headers.firstValueAsLong("Content-Length").orElse(-1);
    if (etag.isEmpty() || length < 0) {
      throw new TransportException(wire.origin + " sent a file without its ETag or length", null);
    }
    var seed = headers.firstValue("Tensorwell-Seed").filter(text -> text.matches("[0-9]{1,20}"));
    return new Download(
        length, etag, headers.firstValue("Tensorwell-Device"), seed.map(BigInteger::new));
  }

  /** The request with the seed that the server drew, so that any replica resumes the same file. */
  private Request pinned() throws TransportException {
    if (file.seed().isEmpty()) {
      return request;
    }
    JsonObject document;
    try {
      document = Json.parse(request.toJson(), "the request");
    } catch (IllegalArgumentException error) {
      throw new TransportException("the download cannot resume: " + error.getMessage(), error);
    }
    if (Json.optional(document, "seed").isPresent()) {
      return request;
    }
    document.addProperty("seed", file.seed().get().toString());
    String rng = Json.optional(document, "rng").map(name -> name.getAsString()).orElse("");
    // A seed would move torch's generator to the CPU, unless the device is named.
    if (!rng.strip().equalsIgnoreCase("portable")) {
      file.device().ifPresent(device -> document.addProperty("device", device));
    }
    return Request.fromJson(document.toString());
  }
}
