<?php
// Prints the bookmarks and the settings as JSON. Runs in the document root.

require 'autoload.php';

use Shaarli\Bookmark\BookmarkIO;
use Shaarli\Config\ConfigManager;

const SETTING_GROUPS = [
    'api', 'credentials', 'feed', 'general', 'privacy', 'resource', 'security', 'thumbnails', 'translation', 'updates',
];

$configuration = new ConfigManager();
$settings = ['formatter' => ['name' => $configuration->get('formatter')]];
foreach (SETTING_GROUPS as $group) {
    $settings[$group] = $configuration->get($group);
}

$bookmarks = [];
foreach ((new BookmarkIO($configuration))->read() as $bookmark) {
    $tags = $bookmark->getTags();
    sort($tags, SORT_STRING);
    $bookmarks[] = [
        'id' => $bookmark->getId(),
        'url' => $bookmark->getUrl(),
        'title' => $bookmark->getTitle(),
        'description' => trim($bookmark->getDescription()),
        'tags' => $tags,
        'private' => $bookmark->isPrivate(),
        'sticky' => $bookmark->isSticky(),
    ];
}
echo json_encode(['bookmarks' => $bookmarks, 'settings' => $settings]);
