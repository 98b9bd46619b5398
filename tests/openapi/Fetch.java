import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.ReferenceApi;
import org.openapitools.client.api.SignaturesApi;
import org.openapitools.client.api.TensorsApi;
import org.openapitools.client.model.DType;
import org.openapitools.client.model.Signature;
import org.openapitools.client.model.SignatureCheck;
import org.openapitools.client.model.SignatureDifference;
import org.openapitools.client.model.SignatureSampling;
import org.openapitools.client.model.Split;
import org.openapitools.client.model.TensorLayout;
import org.openapitools.client.model.TensorRequest;
import org.openapitools.client.model.TensorSignature;
import org.openapitools.client.model.TensorSpec;

/** Plans and fetches with openapi-generator's Java client, and prints the file. */
final class Fetch {
  private Fetch() {}

  public static void main(String[] args) throws Exception {
    var client = new ApiClient();
    client.updateBaseUri(args[0]);
    signatures(client);
    var spec =
        new TensorSpec()
            .name("w")
            .op(TensorSpec.OpEnum.RANDN)
            .shape(List.of(4L, 6L))
            .std("0.02")
            .dtype(DType.BFLOAT16)
            .split(new Split().sections(4L).dim(1L));
    var request = new TensorRequest().seed("18446744073709551615").addTensorsItem(spec);
    var api = new TensorsApi(client);
    var file = api.makeTensors(api.planTensors(request).getRequest(), null, null).toPath();
    Files.copy(file, System.out);
    System.out.flush();
    Files.delete(file);
  }

  /** Lengths are all strings here, and the promotion table has nulls in it. */
  private static void signatures(ApiClient client) throws Exception {
    var wanted = new TensorSignature().name("x").dtype(DType.INT64);
    var signature = new Signature().addTensorsItem(wanted.shape(Arrays.asList("batch", "3", null)));
    var api = new SignaturesApi(client);
    var sampling = new SignatureSampling().signature(signature).dims(Map.of("batch", 2L, "x.2", 5L));
    var plan = new TensorsApi(client).planTensors(api.sampleSignature(sampling));
    expect(List.of(2L, 3L, 5L), plan.getTensors().get(0).getShape());

    var layout = new TensorLayout().name("x").dtype(DType.INT32).shape(List.of(2L, 3L, 5L));
    var report = api.checkSignature(new SignatureCheck().signature(signature).addTensorsItem(layout));
    expect(SignatureDifference.KindEnum.DTYPE, report.getDifferences().get(0).getKind());

    var promote = new ReferenceApi(client).getPromotion().getPromote();
    expect("float32", promote.get("bfloat16").get("float16"));
    expect(null, promote.get("uint32").get("int8"));
  }

  private static void expect(Object expected, Object actual) {
    if (!Objects.equals(expected, actual)) {
      throw new AssertionError("expected " + expected + ", not " + actual);
    }
  }
}
