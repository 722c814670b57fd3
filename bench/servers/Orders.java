import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The application that web.py describes. The JDK has no JSON parser, so a pattern reads the items. Usage: Orders PORT */
public class Orders {
  static final Pattern ITEM =
      Pattern.compile("\"sku\": \"([^\"]*)\", \"quantity\": (\\d+), \"cents\": (\\d+), \"tags\": \\[([^\\]]*)\\]");
  static final Object[] recent = new Object[500];
  static final AtomicInteger orders = new AtomicInteger();

  static class InvalidOrder extends Exception {
    InvalidOrder(String message) {
      super(message);
    }
  }

  static String price(String order) throws InvalidOrder {
    List<String> lines = new ArrayList<>();
    long total = 0;
    for (Matcher item = ITEM.matcher(order); item.find(); ) {
      long quantity = Long.parseLong(item.group(2));
      if (quantity < 1) {
        throw new InvalidOrder("no quantity for " + item.group(1));
      }
      long cents = quantity * Long.parseLong(item.group(3));
      String[] tags = item.group(4).replace(" ", "").split(",");
      Arrays.sort(tags);
      lines.add("{\"sku\":\"" + item.group(1).toUpperCase() + "\",\"cents\":" + cents + ",\"tags\":" + Arrays.toString(tags) + "}");
      total += cents;
    }
    recent[orders.getAndIncrement() % recent.length] = lines;
    return "{\"lines\":" + lines + ",\"cents\":" + total + "}";
  }

  static String onlyRaise(int count) {
    for (int number = 0; number < count; number++) {
      try {
        throw new InvalidOrder("raised");
      } catch (InvalidOrder error) {
        recent[0] = error;
      }
    }
    return "{}";
  }

  static void answer(HttpExchange exchange) throws IOException {
    byte[] bytes = new byte[Integer.parseInt(exchange.getRequestHeaders().getFirst("Content-Length"))];
    new DataInputStream(exchange.getRequestBody()).readFully(bytes);
    String body = new String(bytes, StandardCharsets.UTF_8);
    int status = 200;
    String text;
    try {
      text = exchange.getRequestURI().getPath().equals("/raise") ? onlyRaise(Integer.parseInt(body)) : price(body);
    } catch (InvalidOrder error) {
      status = 422;
      text = "{\"error\":\"" + error.getMessage() + "\"}";
    }
    bytes = text.getBytes(StandardCharsets.UTF_8);
    exchange.getResponseHeaders().set("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, bytes.length);
    exchange.getResponseBody().write(bytes);
    exchange.close();
  }

  public static void main(String[] arguments) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
    server.createContext("/", Orders::answer);
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.start();
  }
}
