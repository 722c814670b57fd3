<?php
// Recurses deeper than the C stack would allow, on the main stack and in a fiber.
function depth($left) { return $left ? 1 + depth($left - 1) : 0; }
function step($number) { return $number + 1; }

echo depth(50000), "\n";
(new Fiber(function () { echo depth(20000), "\n"; }))->start();
for ($sum = 0; $sum < 5000;) $sum = step($sum);
echo "jit: ", (int)(opcache_get_status()["jit"]["on"] ?? false), "\n";
