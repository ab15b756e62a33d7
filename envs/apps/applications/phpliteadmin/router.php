<?php
// Serves phpLiteAdmin with the data directory as its working directory, where it looks for its configuration.
$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
if (str_starts_with($path, '/javascript/')) {
    return false;
}
// The chart view would load a script from Google.
header("Content-Security-Policy: default-src 'self' 'unsafe-inline' data:");
require $_SERVER['DOCUMENT_ROOT'] . '/phpliteadmin/phpliteadmin.php';
