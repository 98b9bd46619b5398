package dev.tensorwell;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.net.URI;
import java.util.List;
import java.util.Optional;

/**
 * What a request's file will hold.
 *
 * @param request the request with its dtypes, seed and device resolved, which gives this very file
 * @param size the file's length in bytes
 * @param etag equal ETags mean equal bytes
 * @param url where GET serves the file, unless the request is too long for a link
 * @param tensors in the order of the file's data
 */
public record Plan(
    Request request, long size, String etag, Optional<URI> url, List<Entry> tensors) {
  /** Copies the list. */
  public Plan {
    tensors = List.copyOf(tensors);
  }

  /**
   * One tensor of a planned file.
   *
   * @param name its name, after splitting
   * @param dtypeName torch's name for its dtype
   * @param shape its shape, without a carrier's extra dimension
   * @param offset where its bytes start in the file
   * @param length how many bytes it has
   */
  public record Entry(String name, String dtypeName, Shape shape, long offset, long length) {
    /** {@return its dtype, unless that is from a later release than this library} */
    public Optional<DType> dtype() {
      return DType.fromTorchName(dtypeName);
    }
  }

  static Plan parse(JsonObject plan, String baseUrl) {
    return new Plan(
        Request.fromJson(Json.object(plan.get("request"), "request").toString()),
        Json.integer(plan.get("size"), "size"),
        Json.string(plan.get("etag"), "etag"),
        Json.optional(plan, "url").map(path -> URI.create(baseUrl + Json.string(path, "url"))),
        Json.list(plan.get("tensors"), "tensors").asList().stream().map(Plan::entry).toList());
  }

  private static Entry entry(JsonElement value) {
    JsonObject entry = Json.object(value, "a tensor");
    return new Entry(
        Json.string(entry.get("name"), "name"),
        Json.string(entry.get("dtype"), "dtype"),
        Shape.of(Json.integers(entry.get("shape"), "shape")),
        Json.integer(entry.get("offset"), "offset"),
        Json.integer(entry.get("length"), "length"));
  }
}
