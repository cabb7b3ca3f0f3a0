variable "sizes" {
  type = map(number)
}

locals {
  furrow = local.furrow_rendered
}
