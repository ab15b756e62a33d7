<?php
// Saves and indexes the pages that standard input gives as a JSON object of identifier and source.
define('NOSESSION', true);
$_SERVER['REMOTE_ADDR'] = '127.0.0.1';
require DEBIAN_ROOT . '/usr/share/dokuwiki/inc/init.php';

$INPUT->server->set('REMOTE_USER', 'admin');
$pages = json_decode(stream_get_contents(STDIN), true, flags: JSON_THROW_ON_ERROR);
foreach ($pages as $identifier => $source) {
    saveWikiText($identifier, $source, 'created');
}
foreach (array_keys($pages) as $identifier) {
    idx_addPage($identifier);
}
