package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The server refused a request. The message names the cause and the remedy. */
public final class ProblemException extends TensorwellException {
  private static final long serialVersionUID = 1L;

  /** The HTTP status. */
  private final int status;

  /** The server's code. */
  private final String code;

  /** The faults, as an array because List is not Serializable. */
  private final Fault[] faults;

  /** The request's id, or null if the answer had none. */
  private final String requestId;

  /** The wait that the server asked for, or null. */
  private final Duration retryAfter;

  /**
   * One thing wrong in a request.
   *
   * @param pointer where, as a JSON pointer such as {@code /tensors/1/split}
   * @param detail what is wrong there
   */
  public record Fault(String pointer, String detail) implements Serializable {}

  private ProblemException(
      String detail, int status, String code, Fault[] faults, String requestId, Duration wait) {
    super(detail, null);
    this.status = status;
    this.code = code;
    this.faults = faults;
    this.requestId = requestId;
    this.retryAfter = wait;
  }

  static ProblemException of(int status, byte[] body, Duration retryAfter, String origin) {
    try {
      JsonObject problem = Json.parse(body, "the problem");
      JsonElement errors = Json.optional(problem, "errors").orElseGet(JsonArray::new);
      return new ProblemException(
          Json.string(problem.get("detail"), "detail"),
          status,
          Json.string(problem.get("code"), "code"),
          Json.list(errors, "errors").asList().stream()
              .map(ProblemException::fault)
              .toArray(Fault[]::new),
          Json.optional(problem, "request_id").map(id -> Json.string(id, "its id")).orElse(null),
          retryAfter);
    } catch (IllegalArgumentException notAProblem) {
      String detail = origin + " answered with status " + status;
      return new ProblemException(detail, status, "", new Fault[0], null, retryAfter);
    }
  }

  private static Fault fault(JsonElement value) {
    JsonObject fault = Json.object(value, "a fault");
    return new Fault(
        Json.string(fault.get("pointer"), "pointer"), Json.string(fault.get("detail"), "detail"));
  }

  /** {@return the HTTP status} */
  public int status() {
    return status;
  }

  /**
   * {@return the stable code, such as {@code invalid_request}, {@code too_large} or {@code busy}}
   * It is empty if a proxy answered. Treat a code that you do not know by its status.
   */
  public String code() {
    return code;
  }

  /** {@return the faults in a bad request, each with where it is} */
  public List<Fault> faults() {
    return List.of(faults);
  }

  /** {@return the id of this request in the server's log} */
  public Optional<String> requestId() {
    return Optional.ofNullable(requestId);
  }

  /** {@return how long the server asked the client to wait} */
  public Optional<Duration> retryAfter() {
    return Optional.ofNullable(retryAfter);
  }
}
