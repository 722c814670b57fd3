# The application that web.py describes, on a pool of threads. Usage: orders.rb PORT
require "json"
require "socket"

class InvalidOrder < StandardError; end

RECENT = []

def price(order)
  lines = order["items"].map do |item|
    raise InvalidOrder, "no quantity for #{item["sku"]}" if item["quantity"] < 1
    { sku: item["sku"].upcase, cents: item["quantity"] * item["cents"], tags: item["tags"].sort }
  end
  invoice = { customer: order["customer"], lines: lines, cents: lines.sum { |line| line[:cents] } }
  RECENT.shift if RECENT.push(invoice).size > 500
  invoice
end

def only_raise(count)
  count.times do
    raise InvalidOrder
  rescue InvalidOrder
    next
  end
  {}
end

def application(path, body)
  ["200 OK", path == "/raise" ? only_raise(body) : price(body)]
rescue InvalidOrder => error
  ["422 Unprocessable Content", { error: error.message }]
end

def answer(client)
  request, *lines = client.gets("\r\n\r\n").split("\r\n")
  headers = lines.to_h { |line| line.split(": ", 2) }.transform_keys(&:downcase)
  status, result = application(request.split[1], JSON.parse(client.read(headers["content-length"].to_i)))
  text = JSON.generate(result)
  client.write("HTTP/1.0 #{status}\r\nContent-Type: application/json\r\nContent-Length: #{text.bytesize}\r\n\r\n#{text}")
ensure
  client.close
end

Thread.abort_on_exception = true
server, clients = TCPServer.new("127.0.0.1", ARGV[0].to_i), Queue.new
4.times { Thread.new { loop { answer(clients.pop) } } }
loop { clients << server.accept }
