package dev.tensorwell;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** Signatures and dtype rules. The conformance suite has the cases that every client shares. */
class SignatureTest {
  private static final Path ROOT = Path.of("../..");

  private static JsonElement published(String name) throws IOException {
    return JsonParser.parseString(Files.readString(ROOT.resolve("schemas").resolve(name)));
  }

  @Test
  void everyPairOfDtypesFollowsThePublishedTable() throws IOException {
    JsonObject table = published("promotion.json").getAsJsonObject();
    assertEquals(table.getAsJsonObject("promote").size(), DType.values().length);
    for (DType a : DType.values()) {
      JsonObject promotions = table.getAsJsonObject("promote").getAsJsonObject(a.torchName());
      JsonObject casts = table.getAsJsonObject("can_cast").getAsJsonObject(a.torchName());
      for (DType b : DType.values()) {
        var promoted = Json.optional(promotions, b.torchName()).map(JsonElement::getAsString);
        assertEquals(promoted, a.promote(b).map(DType::torchName), a + " " + b);
        assertEquals(casts.get(b.torchName()).getAsBoolean(), a.canCast(b), a + " " + b);
      }
    }
  }

  @Test
  void everyPublishedSpellingIsRead() throws IOException {
    for (JsonElement dtype : published("dtypes.json").getAsJsonArray()) {
      for (JsonElement spelling : dtype.getAsJsonObject().getAsJsonArray("accepted")) {
        String text = "{\"tensors\": [{\"name\": \"x\", \"shape\": [], \"dtype\": %s}]}";
        DType read = Signature.fromJson(text.formatted(spelling)).tensors().get(0).dtype();
        assertEquals(dtype.getAsJsonObject().get("name").getAsString(), read.torchName());
      }
    }
  }

  @Test
  void theManualsExampleIsWhatTheBuildersMake() throws IOException {
    Length batch = Length.of("batch");
    var ids = TensorSignature.of("input_ids", DType.INT64, batch, Length.of("seq"));
    var pixels =
        TensorSignature.of(
            "pixels", DType.FLOAT16, batch, Length.of(3), Length.any(), Length.any());
    Signature built = Signature.of(ids.min(0).max(50256), pixels).dim("batch", 1, 64);
    assertEquals(built, Signature.read(ROOT.resolve("examples/signatures/text_and_image.json")));
    assertEquals(built, Signature.fromJson(built.toJson()));
  }

  @Test
  void aFileThatIsNoSignatureIsNamed() {
    Path path = ROOT.resolve("schemas/promotion.json");
    String message =
        assertThrows(MalformedFileException.class, () -> Signature.read(path)).getMessage();
    assertTrue(message.contains("promotion.json") && message.contains("unknown field"), message);
  }

  @Test
  void whatCannotTravelUnchangedIsRefused() {
    var tensor = TensorSignature.of("\ud800", DType.FLOAT32);
    assertThrows(IllegalArgumentException.class, () -> tensor.max(Double.NaN));
    assertThrows(
        IllegalArgumentException.class, () -> Live.client().sample(Signature.of(tensor), Map.of()));
  }

  @Test
  void fetchedTensorsAreCheckedInMemory() throws IOException {
    TensorwellClient client = Live.client();
    var x = TensorSignature.of("x", DType.COMPLEX128, Length.of("n"));
    TensorFile file = client.fetch(client.sample(Signature.of(x), Map.of("n", 3)));

    var absent = TensorSignature.of("y", DType.BOOL).optional();
    SignatureReport report = client.check(file, Signature.of(x, absent));
    assertTrue(report.ok());
    assertEquals(Map.of("n", 3L), report.dims());
    report = client.check(file, Signature.of(x).dim("n", 0, 2));
    assertEquals(Optional.of(SignatureReport.Kind.SHAPE), report.differences().get(0).kind());
  }

  @Test
  void aReportFromALaterReleaseIsRead() {
    String answer =
        """
        {"ok": false, "dims": {}, "took": 1,
         "differences": [{"name": "x", "kind": "stride", "axis": 1}]}""";
    var difference = SignatureReport.parse(Json.parse(answer, "it")).differences().get(0);
    assertEquals("stride", difference.kindName());
    assertEquals(Optional.empty(), difference.kind());
  }
}
