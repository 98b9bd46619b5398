package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.math.BigInteger;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** Describes one safetensors file. Immutable. */
public final class Request {
  private final String json;

  private Request(String json) {
    this.json = Json.sendable(json);
  }

  /** Asks for these tensors, leaving the seed, generator and device to the server. */
  public static Request of(Spec<?>... tensors) {
    return builder().add(tensors).build();
  }

  /** Starts a request that has options. */
  public static Builder builder() {
    return new Builder();
  }

  /** Wraps the text of a spec file. It is sent as it is, and the server reports any fault. */
  public static Request fromJson(String json) {
    return new Request(Objects.requireNonNull(json, "json"));
  }

  /** {@return the text that is sent, which {@code tensorwell make} also takes} */
  public String toJson() {
    return json;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Request request && json.equals(request.json);
  }

  @Override
  public int hashCode() {
    return json.hashCode();
  }

  @Override
  public String toString() {
    return json;
  }

  /** Gathers a request's tensors and options. Not thread-safe. */
  public static final class Builder {
    private final JsonObject options = new JsonObject();
    private final JsonObject metadata = new JsonObject();
    private final JsonArray tensors = new JsonArray();

    private Builder() {}

    /** Seeds the tensors that have no seed. A negative one stands for its unsigned value. */
    public Builder seed(long seed) {
      return seed(BigInteger.valueOf(seed));
    }

    /** Seeds the tensors that have no seed, with one from -2^63 to 2^64 - 1. */
    public Builder seed(BigInteger seed) {
      options.add("seed", Scalars.seed(seed));
      return this;
    }

    /** Chooses the generator. */
    public Builder rng(Rng rng) {
      options.addProperty("rng", rng.name().toLowerCase(Locale.ROOT));
      return this;
    }

    /**
     * Names the card that {@link Rng#CUDA} needs, such as {@code "h100-sxm"}, or gives its
     * multiprocessors and the threads on each, as in {@code "132x2048"}.
     */
    public Builder gpu(String gpu) {
      options.addProperty("gpu", Objects.requireNonNull(gpu, "gpu"));
      return this;
    }

    /** Chooses where the tensors are made. */
    public Builder device(Device device) {
      options.addProperty("device", device.toString());
      return this;
    }

    /** Stores text in the file's header. Keys cannot start with {@code tensorwell.}. */
    public Builder metadata(String key, String value) {
      metadata.addProperty(
          Objects.requireNonNull(key, "key"), Objects.requireNonNull(value, "value"));
      return this;
    }

    /** Stores each of these entries in the file's header. */
    public Builder metadata(Map<String, String> entries) {
      entries.forEach(this::metadata);
      return this;
    }

    /** Appends tensors. They draw from the request's generator in the order added. */
    public Builder add(Spec<?>... specs) {
      return addAll(List.of(specs));
    }

    /** Appends tensors, in order. */
    public Builder addAll(Iterable<? extends Spec<?>> specs) {
      specs.forEach(spec -> tensors.add(spec.json()));
      return this;
    }

    /** Makes the request, which needs at least one tensor. */
    public Request build() {
      if (tensors.isEmpty()) {
        throw new IllegalStateException("a request needs at least one tensor; call add()");
      }
      JsonObject head = metadata.isEmpty() ? options : Json.with(options, "metadata", metadata);
      return new Request(Json.with(head, "tensors", tensors).toString());
    }
  }
}
