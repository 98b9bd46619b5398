import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import dev.tensorwell.DType;
import dev.tensorwell.Request;
import dev.tensorwell.Signature;
import dev.tensorwell.SignatureReport;
import dev.tensorwell.TensorwellClient;
import java.io.IOException;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;

/** The conformance lines about signatures and dtype rules. */
final class Signatures {
  private Signatures() {}

  static Request sample(TensorwellClient client, Signature signature, JsonObject line)
      throws IOException {
    Map<String, Long> dims = new HashMap<>();
    line.getAsJsonObject("dims").asMap().forEach((name, n) -> dims.put(name, n.getAsLong()));
    return line.has("seed")
        ? client.sample(signature, dims, Long.parseUnsignedLong(line.get("seed").getAsString()))
        : client.sample(signature, dims);
  }

  static JsonObject describe(SignatureReport report) {
    JsonObject dims = new JsonObject();
    report.dims().forEach(dims::addProperty);
    JsonArray differences = new JsonArray();
    for (SignatureReport.Difference difference : report.differences()) {
      JsonObject fields = new JsonObject();
      fields.addProperty("name", difference.name());
      fields.addProperty("kind", difference.kind().orElseThrow().name().toLowerCase(Locale.ROOT));
      fields.addProperty("actual", difference.actual().orElse(null));
      fields.addProperty("expected", difference.expected().orElse(null));
      fields.addProperty("hint", difference.hint().orElse(null));
      differences.add(fields);
    }
    JsonObject answer = new JsonObject();
    answer.addProperty("ok", report.ok());
    answer.add("dims", dims);
    answer.add("differences", differences);
    return answer;
  }

  static JsonObject promotion() {
    JsonObject answer = new JsonObject();
    answer.add("promote", byDType(a -> byDType(b -> promoted(a, b))));
    answer.add("can_cast", byDType(a -> byDType(b -> new JsonPrimitive(a.canCast(b)))));
    return answer;
  }

  private static JsonElement promoted(DType a, DType b) {
    return a.promote(b)
        .<JsonElement>map(dtype -> new JsonPrimitive(dtype.torchName()))
        .orElse(JsonNull.INSTANCE);
  }

  private static JsonObject byDType(Function<DType, JsonElement> value) {
    JsonObject values = new JsonObject();
    for (DType dtype : DType.values()) {
      values.add(dtype.torchName(), value.apply(dtype));
    }
    return values;
  }
}
