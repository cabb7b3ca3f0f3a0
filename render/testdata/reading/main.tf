data "a" "image" {}
