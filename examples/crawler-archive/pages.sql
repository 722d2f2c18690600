SELECT site, source_type, dt, url, html
FROM crawl.tbl_spider
WHERE dt = '20160722'
ORDER BY url;
