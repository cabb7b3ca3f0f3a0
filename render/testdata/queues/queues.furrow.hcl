resource "terraform_data" "queue" {
  expand "size" { for_each = var.sizes }
  input = size.value * 1024
}
