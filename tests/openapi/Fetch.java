import java.nio.file.Files;
import java.util.List;
import org.openapitools.client.ApiClient;
import org.openapitools.client.api.TensorsApi;
import org.openapitools.client.model.DType;
import org.openapitools.client.model.Split;
import org.openapitools.client.model.TensorRequest;
import org.openapitools.client.model.TensorSpec;

/** Plans and fetches with openapi-generator's Java client, and prints the file. */
final class Fetch {
  private Fetch() {}

  public static void main(String[] args) throws Exception {
    var client = new ApiClient();
    client.updateBaseUri(args[0]);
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
}
