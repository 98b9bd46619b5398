package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Compiles and runs the README's Java and its example, outside this package as a user would. */
class ReadmeTest {
  /** Each %s is one of the README's blocks, in order. */
  private static final String PROGRAM =
      """
      import dev.tensorwell.*;
      import java.nio.ShortBuffer;
      import java.nio.file.Path;
      import java.util.Map;
      import org.pytorch.Tensor;

      class Readme {
        public static void main(String[] args) throws Exception {
          %s
          %s
          client.save(model, Path.of("model.safetensors"));
          TensorFile file = client.fetch(Request.of(Spec.eye("w", 2)));
          %s
          System.out.println(java.util.Arrays.toString(tensor.getDataAsFloatArray()));
          %s
          %s
        }
      }
      """;

  @TempDir Path folder;

  @Test
  void theReadmesCodeSavesReadsAndWrites() throws IOException, InterruptedException {
    String readme =
        Files.readString(Path.of("README.md")).replace("http://127.0.0.1:8000", Live.url());
    var blocks = Pattern.compile("(?s)```java\n(.*?)```").matcher(readme).results();
    Object[] code = blocks.map(block -> block.group(1)).toArray();
    assertEquals(5, code.length, "PROGRAM needs a place for each block");

    String output = run(Files.writeString(folder.resolve("Readme.java"), PROGRAM.formatted(code)));
    String printed = "[1.0, 0.0, 0.0, 1.0]%ntrue {batch=8}%nOptional[FLOAT32]%nfalse%n".formatted();
    assertTrue(output.endsWith(printed), output);
    try (TensorFile weights = TensorFile.open(folder.resolve("w.safetensors"));
        TensorFile model = TensorFile.open(folder.resolve("model.safetensors"));
        TensorFile written = TensorFile.open(folder.resolve("out.safetensors"))) {
      float[] firstPart = weights.parts("w").get(0).toFloatArray();
      assertEquals(768 * 768, firstPart.length);
      // torch.manual_seed(42); torch.empty(768, 3072, dtype=torch.bfloat16).normal_(0, 0.02)[0, 0]
      assertEquals(0.03857421875f, firstPart[0]);
      assertEquals(Set.of("embedding", "head", "steps"), Set.copyOf(model.names()));
      assertArrayEquals(new float[] {1}, written.tensor("hidden").toFloatArray());
    }
  }

  @Test
  void theExampleSavesItsFile() throws IOException, InterruptedException {
    run(Path.of("examples/Quickstart.java").toAbsolutePath(), Live.url());
    try (TensorFile file = TensorFile.open(folder.resolve("weights.safetensors"))) {
      // torch.manual_seed(42); torch.randint(50257, (2, 128))[0, 0]
      assertEquals(11486, file.tensor("ids").getLong(0, 0));
      assertEquals(4, file.parts("w").size());
    }
  }

  /** Runs a source file in the temporary folder, and returns what it printed. */
  private String run(Path source, String... arguments) throws IOException, InterruptedException {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String classpath = System.getProperty("java.class.path");
    var command = new ArrayList<>(List.of(java, "-cp", classpath, source.toString()));
    command.addAll(List.of(arguments));
    Process process =
        new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertEquals(0, process.waitFor(), output);
    return output;
  }
}
