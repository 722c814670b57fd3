<?php
// The application that web.py describes, for php -S. web.py writes the services' files.

class InvalidOrder extends Exception {}

function price(array $order): array {
    $lines = [];
    foreach ($order["items"] as $item) {
        if ($item["quantity"] < 1) throw new InvalidOrder("no quantity for {$item["sku"]}");
        sort($item["tags"]);
        $lines[] = ["sku" => strtoupper($item["sku"]), "cents" => $item["quantity"] * $item["cents"], "tags" => $item["tags"]];
    }
    return ["customer" => $order["customer"], "lines" => $lines, "cents" => array_sum(array_column($lines, "cents"))];
}

function only_raise(int $count): array {
    for ($i = 0; $i < $count; $i++) {
        try {
            throw new InvalidOrder();
        } catch (InvalidOrder) {
        }
    }
    return ["raised" => $count];
}

if (!function_exists("opcache_is_script_cached") || !opcache_is_script_cached(__FILE__)) exit("opcache is off");

$folder = get_include_path();
spl_autoload_register(fn($class) => require "$folder/$class.php");
$services = [];
for ($number = 0; $number < 36; $number++) {
    $service = new ("Service$number");
    $services[$service->name()] = $service;
}

header("Content-Type: application/json");
$body = json_decode(file_get_contents("php://input"), true);
try {
    echo json_encode($_SERVER["REQUEST_URI"] == "/raise" ? only_raise($body) : price($body));
} catch (InvalidOrder $error) {
    http_response_code(422);
    echo json_encode(["error" => $error->getMessage()]);
}
