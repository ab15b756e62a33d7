<?php
// Writes the bookmarks on standard input, a JSON list, to the datastore. Runs in the document root.

require 'autoload.php';
require 'application/Utils.php';
require 'application/bookmark/LinkUtils.php';

use Shaarli\Bookmark\Bookmark;
use Shaarli\Bookmark\BookmarkArray;
use Shaarli\Bookmark\BookmarkIO;
use Shaarli\Config\ConfigManager;

$bookmarks = new BookmarkArray();
foreach (json_decode(stream_get_contents(STDIN), true) as $id => $fields) {
    $fields['created'] = new DateTime($fields['created'], new DateTimeZone('Europe/London'));
    $bookmark = (new Bookmark())->fromArray($fields);
    $bookmark->setId($id);
    $bookmark->validate();
    $bookmarks[$id] = $bookmark;
}
$bookmarks->reorder();
(new BookmarkIO(new ConfigManager()))->write($bookmarks);
