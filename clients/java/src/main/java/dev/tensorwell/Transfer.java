package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import dev.tensorwell.Transport.Answer;
import java.io.EOFException;
import java.io.IOException;
import java.math.BigInteger;
import java.net.URLEncoder;
import java.net.http.HttpHeaders;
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
    file = retries.run(false, () -> accept(wire.post("/v1/tensors", request.toJson())));
    return file;
  }

  /** The sink is called outside the retries, so that its own failure is not retried. */
  Download copyTo(Sink sink, Progress progress) throws IOException {
    progress.update(0, file.size());
    LengthCheck length = new LengthCheck(file.size());
    while (position < file.size()) {
      ByteBuffer[] batch = retries.run(true, this::nextBatch);
      if (!length.allows(batch)) {
        String message = " sent " + file.size() + " bytes, which are not a whole safetensors file";
        throw new MalformedFileException(wire.origin + message, null);
      }
      sink.write(batch);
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

  /** Closing just before the transport sees the end would drop a connection that it can reuse. */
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
    try {
      accept(wire.post("/v1/tensors" + query, pinned().toJson()));
    } catch (ProblemException problem) {
      throw problem.code().equals("file_changed") ? changed(problem) : problem;
    }
  }

  /** Checks an answer's headers against the request, before any of its body is used. */
  private Download accept(Answer answer) throws TensorwellException {
    body = answer.body();
    expect(answer, "Content-Type", "application/octet-stream *(;.*)?");
    expect(answer, "Content-Encoding", "(identity)?");
    expect(answer, "Content-Range", "");
    expect(answer, "Transfer-Encoding", "");
    String etag = expect(answer, "ETag", "(W/)?\"?[^\"]+\"?").replaceAll("^W/|\"", "");
    long length = Long.parseLong(expect(answer, "Content-Length", "[1-9][0-9]{0,17}"));
    if (file != null && !etag.equals(file.etag())) {
      throw changed(null);
    }
    if (file != null && length != file.size() - position) {
      throw new TransportException(wire.origin + " ignored the offset to resume from", null);
    }
    HttpHeaders headers = answer.headers();
    var seed = headers.firstValue("Tensorwell-Seed").filter(text -> text.matches("[0-9]{1,20}"));
    return new Download(
        length, etag, headers.firstValue("Tensorwell-Device"), seed.map(BigInteger::new));
  }

  private String expect(Answer answer, String header, String pattern) throws TransportException {
    String value = answer.header(header);
    if (!value.matches("(?i)" + pattern)) {
      String found = value.isEmpty() ? "no " + header : header + ": " + value;
      String message = " did not send the file as it is: its answer has " + found;
      throw new TransportException(wire.origin + message + "; is a proxy in the way?", null);
    }
    return value;
  }

  private FileChangedException changed(Throwable cause) {
    String message = " now makes other bytes for this request; start again";
    return new FileChangedException(wire.origin + message, cause);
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
    return Request.fromJson(document.toString());
  }
}
