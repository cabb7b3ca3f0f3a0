# A template is a *.furrow.hcl file beside a module's .tf files. It may hold any Terraform block, and adds what follows.
# furrow renders it to plain Terraform before each run. To see the result: furrow expand --stdout

variable "pools" {}

# expand repeats its block for each item of a list, set or map, and gives it pool.key, pool.value and pool.index.
# The blocks are named aws_eks_node_group.pool_web, aws_eks_node_group.pool_batch and so on.
resource "aws_eks_node_group" "pool" {
  expand "pool" {
    for_each   = var.pools
    key        = pool.value.name # optional; the default is a map's key, a string itself, or an object's name
    moved_from = pool.index      # optional: the item's former key, or its index under count
  }

  node_group_name = pool.key

  # Meta-arguments may be computed: those of lifecycle, depends_on, provider, and a module's source and version.
  lifecycle {
    ignore_changes  = pool.value.autoscaled ? ["scaling_config[0].desired_size"] : []
    prevent_destroy = pool.value.protected
  }
}

# Several expand blocks give every combination. A later one may use an earlier one.
resource "aws_route53_record" "alias" {
  expand "pool" { for_each = var.pools }
  expand "alias" { for_each = pool.value.aliases }

  name    = alias.value
  records = [aws_eks_node_group.pool[pool.key].id] # in a template, the group reads as if it had for_each
}

module "eks" {
  source = "./eks"
}

# patch replaces arguments of a resource in a module that you do not own. patched.value is what the argument had.
patch "aws_eks_cluster" "this" {
  module = module.eks
  tags   = merge(patched.value, { Team = "platform" })

  lifecycle {
    ignore_changes = concat(patched.value, ["version"])
  }
}

# preprocess runs a program, which gets the variables as JSON on standard input. What it prints becomes the file.
preprocess "zones" {
  execute = ["sh", "zones.sh"]
  output  = "zones.tf.json"
}
