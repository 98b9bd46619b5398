package dev.tensorwell;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ServerSocketFactory;

/** A loopback proxy to the real server. Each connection plays one step, and the last repeats. */
final class Relay implements AutoCloseable {
  static final String PREFIX = "/behind/proxy";
  static final Step PASS = cutAfter(Long.MAX_VALUE);
  static final Step SILENCE = (request, client) -> client.getInputStream().read();

  /** The head and body of each request so far. */
  final List<String> requests = new CopyOnWriteArrayList<>();

  private final ServerSocket listener;

  interface Step {
    void play(String request, Socket client) throws IOException;
  }

  Relay(Step... steps) throws IOException {
    this(ServerSocketFactory.getDefault(), steps);
  }

  Relay(ServerSocketFactory sockets, Step... steps) throws IOException {
    Live.url(); // Without a server, fail here rather than on the relay's thread.
    listener = sockets.createServerSocket(0, 8, InetAddress.getByName("127.0.0.1"));
    Thread thread = new Thread(() -> serve(steps), "relay");
    thread.setDaemon(true);
    thread.start();
  }

  static Step cutAfter(long bodyBytes) {
    return (request, client) -> forward(request, client, bodyBytes);
  }

  static Step stallAfter(long bodyBytes) {
    return (request, client) -> {
      forward(request, client, bodyBytes);
      SILENCE.play(request, client);
    };
  }

  /** Passes on an altered request, which must keep its body's length. */
  static Step rewrite(UnaryOperator<String> change) {
    return (request, client) -> PASS.play(change.apply(request), client);
  }

  static Step answer(int status, String body, String... headers) {
    List<String> lines = new ArrayList<>(List.of("HTTP/1.1 " + status + " X", "Connection: close"));
    lines.addAll(List.of(headers));
    lines.addAll(List.of("Content-Length: " + body.length(), "", body));
    return (request, client) ->
        client.getOutputStream().write(String.join("\r\n", lines).getBytes(ISO_8859_1));
  }

  String url() {
    return "http://127.0.0.1:" + listener.getLocalPort() + PREFIX;
  }

  TensorwellClient.Builder client() {
    return TensorwellClient.builder(url());
  }

  @Override
  public void close() throws IOException {
    listener.close();
  }

  private void serve(Step[] steps) {
    while (!listener.isClosed()) {
      try (Socket client = listener.accept()) {
        String head = head(client.getInputStream());
        Matcher length = Pattern.compile("(?i)content-length: (\\d+)").matcher(head);
        int size = length.find() ? Integer.parseInt(length.group(1)) : 0;
        String request = head + new String(client.getInputStream().readNBytes(size), ISO_8859_1);
        requests.add(request);
        steps[Math.min(requests.size(), steps.length) - 1].play(request, client);
      } catch (IOException hungUp) {
        // The client may leave at any point, and each test asserts on what the client saw.
      }
    }
  }

  private static void forward(String request, Socket client, long bodyBytes) throws IOException {
    URI server = URI.create(Live.url());
    try (Socket upstream = new Socket(server.getHost(), server.getPort())) {
      String sent = request.replaceFirst(PREFIX, "").replaceFirst("\r\n", "$0Connection: close$0");
      upstream.getOutputStream().write(sent.getBytes(ISO_8859_1));
      InputStream in = upstream.getInputStream();
      client.getOutputStream().write(head(in).getBytes(ISO_8859_1));
      byte[] block = new byte[1 << 16];
      int count;
      for (long left = bodyBytes;
          (count = in.read(block, 0, (int) Math.min(block.length, left))) > 0;
          left -= count) {
        client.getOutputStream().write(block, 0, count);
      }
    }
  }

  private static String head(InputStream in) throws IOException {
    StringBuilder head = new StringBuilder();
    while (head.indexOf("\r\n\r\n") < 0) {
      int next = in.read();
      if (next < 0) {
        throw new IOException("the connection ended within a head");
      }
      head.append((char) next);
    }
    return head.toString();
  }
}
