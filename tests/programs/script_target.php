<?php
// Waits for a line, and makes a known number of calls and exceptions.
echo "ready\n";
fgets(STDIN);
require __DIR__ . "/account.php";
