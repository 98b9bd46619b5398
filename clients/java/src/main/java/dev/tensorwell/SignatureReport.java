package dev.tensorwell;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Whether some tensors fit a {@link Signature}.
 *
 * @param ok whether there are no differences
 * @param dims each length that was found, from the first tensor that has it
 * @param differences in the signature's order, and then the extra tensors
 */
public record SignatureReport(boolean ok, Map<String, Long> dims, List<Difference> differences) {
  /** Copies the map and the list. */
  public SignatureReport {
    dims = Collections.unmodifiableMap(new LinkedHashMap<>(dims));
    differences = List.copyOf(differences);
  }

  /** What differs about a tensor. */
  public enum Kind {
    /** The signature has the tensor, and the file does not. */
    MISSING,
    /** The file has the tensor, and the signature does not. */
    EXTRA,
    /** Its rank or one of its lengths does not fit. */
    SHAPE,
    /** It has another dtype. */
    DTYPE
  }

  /**
   * One way in which a tensor does not fit.
   *
   * @param name the tensor's name
   * @param kindName what differs, as the server spells it
   * @param actual what the file has, unless the tensor is missing
   * @param expected what the signature asks for, unless the tensor is extra
   * @param hint for a shape, which lengths are at fault
   */
  public record Difference(
      String name,
      String kindName,
      Optional<String> actual,
      Optional<String> expected,
      Optional<String> hint) {
    /** {@return what differs, unless that kind is from a later release than this library} */
    public Optional<Kind> kind() {
      return Arrays.stream(Kind.values())
          .filter(kind -> kind.name().equalsIgnoreCase(kindName))
          .findFirst();
    }
  }

  static SignatureReport parse(JsonObject report) {
    Map<String, Long> dims = new LinkedHashMap<>();
    Json.object(report.get("dims"), "dims")
        .asMap()
        .forEach((name, length) -> dims.put(name, Json.integer(length, "dims")));
    return new SignatureReport(
        Json.bool(report.get("ok"), "ok"),
        dims,
        Json.list(report.get("differences"), "differences").asList().stream()
            .map(SignatureReport::difference)
            .toList());
  }

  private static Difference difference(JsonElement value) {
    JsonObject difference = Json.object(value, "a difference");
    return new Difference(
        Json.string(difference.get("name"), "name"),
        Json.string(difference.get("kind"), "kind"),
        text(difference, "actual"),
        text(difference, "expected"),
        text(difference, "hint"));
  }

  private static Optional<String> text(JsonObject object, String field) {
    return Json.optional(object, field).map(value -> Json.string(value, field));
  }
}
