// The application that web.py describes, on HttpListener. Usage: Orders PORT
using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Text.Json;

record Item(string Sku, int Quantity, int Cents, string[] Tags);
record Order(string Customer, Item[] Items, int Cents);
class InvalidOrder(string message) : Exception(message);

class Orders {
  static readonly JsonSerializerOptions web = new(JsonSerializerDefaults.Web);
  static readonly Queue<Order> recent = new();

  static Order Price(Order order) {
    var lines = order.Items.Select(item => item.Quantity < 1
        ? throw new InvalidOrder($"no quantity for {item.Sku}")
        : new Item(item.Sku.ToUpperInvariant(), item.Quantity, item.Quantity * item.Cents, item.Tags.Order().ToArray())).ToArray();
    var invoice = new Order(order.Customer, lines, lines.Sum(line => line.Cents));
    recent.Enqueue(invoice);
    if (recent.Count > 500) recent.Dequeue();
    return invoice;
  }

  static void Main(string[] arguments) {
    var listener = new HttpListener { Prefixes = { $"http://127.0.0.1:{arguments[0]}/" } };
    for (listener.Start(); ;) {
      var context = listener.GetContext();
      object result;
      try {
        result = Price(JsonSerializer.Deserialize<Order>(context.Request.InputStream, web));
      } catch (InvalidOrder error) {
        context.Response.StatusCode = 422;
        result = new { Error = error.Message };
      }
      context.Response.ContentType = "application/json";
      context.Response.Close(JsonSerializer.SerializeToUtf8Bytes(result, web), willBlock: true);
    }
  }
}
