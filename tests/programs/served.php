<?php
// For each number that it reads, throws that many exceptions and prints how many it caught.
function fail() { throw new RangeException(); }

echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    $caught = 0;
    for ($i = 0; $i < (int) $line; $i++) {
        try { fail(); } catch (RangeException $expected) { $caught++; }
    }
    echo "{\"RangeException\": $caught}\n";
}
